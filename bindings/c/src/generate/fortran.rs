use super::{Function, Parameter, enumerations, functions, list};

pub fn module() -> String {
    let constant = |(name, code)| format!("  integer(c_int), parameter :: {name} = {code}\n");
    let constants = enumerations().flat_map(|(_, constants)| constants).map(constant);
    include_str!("template.f90")
        .replace("@ENUMERATIONS@\n", &String::from_iter(constants))
        .replace("@FUNCTIONS@\n", &Vec::from_iter(functions().map(interfaces)).join("\n"))
}

fn interfaces(function: &Function) -> String {
    let comment = String::from_iter(function.doc.iter().map(|line| format!("    !{line}\n")));
    function.instances().fold(comment, |mut text, (name, parameters)| {
        let names = parameters.iter().map(|parameter| parameter.name.to_owned());
        text += &list(&format!("    integer(c_int) function {name}("), names, " &\n        ");
        text += &format!(") &\n        bind(c, name=\"{name}\")\n      import\n");
        let mut kinds = Vec::new();
        for kind in parameters.iter().map(declaration) {
            if !kinds.contains(&kind) {
                let alike = parameters.iter().filter(|parameter| declaration(parameter) == kind);
                let names = alike.map(|parameter| parameter.name.to_owned());
                text += &(list(&format!("      {kind} :: "), names, " &\n        ") + "\n");
                kinds.push(kind);
            }
        }
        text + "    end function\n"
    })
}

fn declaration(parameter: &Parameter) -> &'static str {
    match (parameter.kind, parameter.element) {
        _ if parameter.is_enumeration() => "integer(c_int), value",
        ("Size" | "Integer" | "Leading" | "Increment" | "MathMode", _) => "integer(c_int), value",
        ("Double", _) => "real(c_double), value",
        ("Stride", _) => "integer(c_long_long), value",
        ("Bytes", _) => "integer(c_size_t), value",
        ("Scalar", "S") => "real(c_float), intent(in)",
        ("Scalar", "D") => "real(c_double), intent(in)",
        ("Scalar", "C") => "complex(c_float_complex), intent(in)",
        ("Scalar", _) => "complex(c_double_complex), intent(in)",
        ("UntypedScalar", _) => "type(*), intent(in)",
        ("HostInfo" | "NewInteger" | "NewMathMode" | "NewPointerMode", _) => {
            "integer(c_int), intent(out)"
        }
        ("HostArray", "i64") => "integer(c_long_long), dimension(*), intent(in), optional",
        ("HostArray", _) => "integer(c_int), dimension(*), intent(in), optional",
        ("HostIn", _) => "type(*), dimension(*), intent(in)",
        ("HostOut", _) => "type(*), dimension(*), intent(inout)",
        ("Text", _) => "character(kind=c_char), dimension(*), intent(in)",
        (kind, _) if kind.starts_with("New") => "type(c_ptr), intent(out)",
        _ => "type(c_ptr), value",
    }
}
