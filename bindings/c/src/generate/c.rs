use super::{Function, Parameter, enumerations, functions, list};

pub fn header() -> String {
    let enumeration = |(name, constants): (&str, Vec<(String, _)>)| {
        let lines =
            Vec::from_iter(constants.iter().map(|(name, code)| format!("    {name} = {code}")));
        format!("typedef enum {{\n{}\n}} manymat{name}_t;\n", lines.join(",\n"))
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
        _ => "int",
    };
    let pattern = match parameter.kind {
        name if parameter.is_enumeration() => &format!("manymat{name}_t "),
        "Size" | "Integer" | "Leading" | "Increment" => "int ",
        "Stride" => "long long ",
        "Bytes" => "size_t ",
        "In" | "Scalar" => "const @ *",
        "Out" | "HostInfo" => "@ *",
        "InArray" => "const @ *const *",
        "OutArray" => "@ *const *",
        "Text" => "const char *",
        "NewText" => "const char **",
        "Handle" | "Owned" => "manymatHandle_t ",
        "NewHandle" => "manymatHandle_t *",
        "Address" | "HostOut" => "void *",
        "HostIn" | "ConstAddress" => "const void *",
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
