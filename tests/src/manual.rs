//! Compiles every snippet of the manual.

macro_rules! pages {
    ($($page:ident: $file:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $file))]
        mod $page {}
    )*};
}

pages! {
    readme: "README.md",
    ecosystem: "docs/ecosystem.md",
    dynamic: "docs/dynamic.md",
    first_kernel: "docs/first-kernel.md",
    guide: "docs/guide.md",
    rings: "docs/rings.md",
    tensors: "docs/tensors.md",
    windows: "docs/windows.md",
}
