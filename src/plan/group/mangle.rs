//! Name mangling, which keeps the library's private names from colliding with those in a user's kernel.

use std::collections::HashSet;

/// The prefix of every library name that does not start with one of the public prefixes.
pub(super) const PRIVATE_PREFIX: &str = "manymat_";
pub(super) const PUBLIC_PREFIXES: [&str; 2] = ["mm_", "MM_"];

pub(super) fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Splits `text` into words, string literals, comments and single characters.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let len = match first {
            '"' => text[1..].find('"').map(|closing| closing + 2),
            '/' if text.starts_with("//") => text.find('\n'),
            _ if is_in_name(first) => text.find(|character| !is_in_name(character)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, text) = text.split_at(len.unwrap_or(text.len()));
        Some(token)
    })
}

/// The name of the macro, function or type that a line declares. The library's declarations are never indented.
fn declared(line: &str) -> Option<&str> {
    let words = |text| tokens(text).filter(|token: &&str| token.starts_with(is_in_name));
    match tokens(line).next()? {
        "#" if line.starts_with("#define ") => words(line).nth(1),
        "INLINE" => words(line.split_once('(')?.0).last(),
        "typedef" | "}" => words(line.split_once(';')?.0).last(),
        _ => None,
    }
}

/// Strips the comments from `library`, and adds the private prefix to every name that it declares and that is not
/// public.
pub(super) fn mangled(library: &str) -> String {
    let is_private = |name: &&str| !PUBLIC_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let names: HashSet<_> = library.lines().filter_map(declared).filter(is_private).collect();
    tokens(library)
        .filter(|token| !token.starts_with("//"))
        .flat_map(|token| [if names.contains(token) { PRIVATE_PREFIX } else { "" }, token])
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn prefixes_what_is_declared_and_nothing_else() {
        let library = "#define ONE 1// ONE\ntypedef struct {\n    int x;\n} Pair;\n\
            INLINE int get(Pair p) { asm(\"get\"); return p.x + ONE; }\n#define MM_GET get\n";
        let expected = "#define manymat_ONE 1\ntypedef struct {\n    int x;\n} manymat_Pair;\n\
            INLINE int manymat_get(manymat_Pair p) { asm(\"get\"); return p.x + manymat_ONE; }\n\
            #define MM_GET manymat_get\n";
        assert_eq!(super::mangled(library), expected);
    }
}
