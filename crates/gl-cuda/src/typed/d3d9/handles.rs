//! Typed handles of Direct3D resources.

use super::{Direct3d9, Interop, Usage};
use crate::{
    backend::d3d9::format::D3dFormat,
    registry::Handle,
    typed::{BufferView, ImageView},
    types::target::TargetType,
    types::{Element, Error, ObjectId, Result, Sealed},
};
use bytemuck::Pod;
use std::marker::PhantomData;
use windows::Win32::Graphics::Direct3D9::*;

/// The element of an index buffer: `u16` or `u32`.
pub trait Index: Sealed + Pod {
    #[doc(hidden)]
    const FORMAT: D3DFORMAT;
}

impl Index for u16 {
    const FORMAT: D3DFORMAT = D3DFMT_INDEX16;
}

impl Index for u32 {
    const FORMAT: D3DFORMAT = D3DFMT_INDEX32;
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident<$($parameter:ident: $bound:ident),*> => $view:ty;)*) => {$(
        $(#[$doc])*
        ///
        /// It holds a reference to the resource, so drop it before `Reset`.
        pub struct $name<$($parameter: $bound),*> {
            handle: Handle<Direct3d9>,
            _types: PhantomData<($($parameter,)*)>,
        }

        resource!([$($parameter: $bound),*] $name<$($parameter),*>, Direct3d9, $view, next);
    )*};
}

handles! {
    /// A vertex buffer of `T`s.
    VertexBuffer<T: Pod> => BufferView<'m, T, A>;
    /// An index buffer.
    IndexBuffer<I: Index> => BufferView<'m, I, A>;
    /// A stand-alone surface: a render target, or an offscreen plain surface.
    Surface<F: D3dFormat> => ImageView<'m, F::Layout, A>;
    /// A texture, with `T` one of `Tex2d`, `Cube` and `Tex3d`. Faces are in Direct3D's order.
    Texture<T: TargetType, F: D3dFormat> => ImageView<'m, F::Layout, A>;
}

fn expect(object: ObjectId, expected: Option<D3DFORMAT>, actual: D3DFORMAT) -> Result<()> {
    match expected.filter(|&expected| expected != actual) {
        Some(expected) => Err(Error::WrongFormat {
            object,
            expected: super::format::name(expected),
            actual: super::format::name(actual),
        }),
        None => Ok(()),
    }
}

/// Each of these fails if the resource is not what its type parameters say, has a handle already,
/// is of another device, or is one that CUDA does not take. The message names the rule.
#[allow(clippy::missing_errors_doc)]
impl Interop {
    /// Adopts a vertex buffer.
    pub fn adopt_vertex_buffer<T: Pod>(
        &self,
        buffer: &IDirect3DVertexBuffer9,
    ) -> Result<VertexBuffer<T>> {
        let handle = self
            .adopt(buffer, Usage::NONE, |_, shape, _| Element::of::<T>()?.fits(0, shape.bytes()))?;
        Ok(VertexBuffer { handle, _types: PhantomData })
    }

    /// Adopts an index buffer.
    pub fn adopt_index_buffer<I: Index>(
        &self,
        buffer: &IDirect3DIndexBuffer9,
    ) -> Result<IndexBuffer<I>> {
        let handle = self.adopt(buffer, Usage::NONE, |object, _, format| {
            expect(object, Some(I::FORMAT), format)
        })?;
        Ok(IndexBuffer { handle, _types: PhantomData })
    }

    /// Adopts a stand-alone surface.
    pub fn adopt_surface<F: D3dFormat>(
        &self,
        surface: &IDirect3DSurface9,
        usage: Usage,
    ) -> Result<Surface<F>> {
        let handle =
            self.adopt(surface, usage, |object, _, format| expect(object, F::FORMAT, format))?;
        Ok(Surface { handle, _types: PhantomData })
    }

    /// Adopts a 2D, cube or volume texture, with all its levels.
    pub fn adopt_texture<T: TargetType, F: D3dFormat>(
        &self,
        texture: &IDirect3DBaseTexture9,
        usage: Usage,
    ) -> Result<Texture<T, F>> {
        let handle = self.adopt(texture, usage, |object, shape, format| {
            shape.image().expect(object, T::TARGET, None).and(expect(object, F::FORMAT, format))
        })?;
        Ok(Texture { handle, _types: PhantomData })
    }
}
