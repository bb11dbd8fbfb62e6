use super::{Function, Parameter, enumerations, functions, list};

/// In C++, a parameter must be an `int` to accept the constants of CUDA's own `cudaDataType` too.
const DECLARED_AS_INT: [&str; 2] = ["DataType", "ComputeType"];

pub fn header() -> String {
    let enumeration = |(name, constants): (&str, Vec<(String, _)>)| {
        let lines =
            Vec::from_iter(constants.iter().map(|(name, code)| format!("    {name} = {code}")));
        let definition = format!("enum {{\n{}\n}}", lines.join(",\n"));
        match DECLARED_AS_INT.contains(&name) {
            true => format!("typedef int manymat{name}_t;\n{definition};\n"),
            false => format!("typedef {definition} manymat{name}_t;\n"),
        }
    };
    include_str!("template.h")
        .replace("@ENUMERATIONS@\n", &Vec::from_iter(enumerations().map(enumeration)).join("\n"))
        .replace("@FUNCTIONS@\n", &Vec::from_iter(functions().map(prototypes)).join("\n"))
}

fn prototypes(function: &Function) -> String {
    let comment = format!("/*{} */\n", function.doc.join("\n *"));
    function.instances().fold(comment, |text, (name, parameters)| {
        let start = format!("manymatStatus_t {name}(");
        text + &list(&start, parameters.iter().map(declaration), "\n    ") + ");\n"
    })
}

fn declaration(parameter: &Parameter) -> String {
    let element = match parameter.element {
        "S" => "float",
        "D" => "double",
        "C" => "manymatComplex",
        "Z" => "manymatDoubleComplex",
        "i64" => "long long",
        _ => "int",
    };
    let pattern = match parameter.kind {
        name if parameter.is_enumeration() => &format!("manymat{name}_t "),
        "Size" | "Integer" | "Leading" | "Increment" => "int ",
        "Double" => "double ",
        "Stride" => "long long ",
        "Bytes" => "size_t ",
        "In" | "Scalar" | "HostArray" => "const @ *",
        "Out" | "HostInfo" | "NewInteger" => "@ *",
        "InArray" => "const @ *const *",
        "OutArray" => "@ *const *",
        "Text" => "const char *",
        "NewText" => "const char **",
        "Handle" | "Owned" => "manymatHandle_t ",
        "NewHandle" => "manymatHandle_t *",
        "MathMode" => "manymatMath_t ",
        "NewMathMode" => "manymatMath_t *",
        "NewPointerMode" => "manymatPointerMode_t *",
        "JacobiInfo" => "manymatJacobiInfo_t ",
        "NewJacobiInfo" => "manymatJacobiInfo_t *",
        "Shapes" | "OwnedShapes" => "manymatShapes_t ",
        "NewShapes" => "manymatShapes_t *",
        "Address" | "HostOut" | "UntypedOut" => "void *",
        "HostIn" | "UntypedIn" | "UntypedScalar" => "const void *",
        "NewAddress" => "void **",
        "CudaStream" => "struct CUstream_st *",
        "NewStream" => "struct CUstream_st **",
        "ClContext" => "struct _cl_context *",
        "ClDevice" => "struct _cl_device_id *",
        "ClQueue" => "struct _cl_command_queue *",
        "ClMemory" => "struct _cl_mem *",
        other => panic!("`{other}` has no type in C"),
    };
    pattern.replace('@', element) + parameter.name
}
