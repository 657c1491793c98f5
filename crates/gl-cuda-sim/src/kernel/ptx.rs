//! Reads from PTX which kernels a module has, and what they take.

/// A kernel, as PTX declares it.
pub struct Entry<'a> {
    pub name: &'a str,
    parameters: &'a str,
    /// All of it, from its name to its closing brace.
    text: &'a str,
}

impl Entry<'_> {
    /// Tells it from any other kernel, whatever else its module has.
    pub fn crc(&self) -> String {
        format!("{:08x}", crc32fast::hash(self.text.as_bytes()))
    }

    /// The bytes of each parameter, or `None` if one has a form that is not known here.
    pub fn parameter_sizes(&self) -> Option<Vec<u32>> {
        self.parameters.split(".param").skip(1).map(parameter_size).collect()
    }
}

/// Reads a declaration such as `.u64 name` or `.align 4 .b8 name[12]`.
fn parameter_size(declaration: &str) -> Option<u32> {
    let bits: u32 = declaration.split_whitespace().find_map(|word| {
        word.strip_prefix('.')?.strip_prefix(['u', 's', 'f', 'b'])?.parse().ok()
    })?;
    let elements = match declaration.split(['[', ']']).nth(1) {
        Some(count) => count.parse().ok()?,
        None => 1,
    };
    (bits / 8).checked_mul(elements)
}

/// Every kernel of a module.
pub fn entries(ptx: &str) -> impl Iterator<Item = Entry<'_>> {
    ptx.split(".entry").skip(1).filter_map(|rest| {
        let (name, parameters) = rest.split_once(')')?.0.split_once('(')?;
        let text = rest.rsplit_once('}').map_or(rest, |(text, _after)| text);
        Some(Entry { name: name.trim(), parameters, text })
    })
}

/// The CRC of the source, if `cargo xtask kernels` made this PTX.
pub fn source_crc(ptx: &str) -> Option<&str> {
    ptx.strip_prefix("// Made by `cargo xtask kernels` from a source with the CRC ")?.get(..8)
}
