//! Reads and writes picture files. In memory, row 0 is the bottom, as in GL.

use anstream::println;
use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbaImage, imageops};
use std::{io::Write, path::Path};

/// The least that GL 4 promises for a texture's side, and enough for 268 megapixels.
pub const LONGEST_SIDE: u32 = 16384;

pub fn load(file: &Path) -> Result<RgbaImage> {
    let read = || -> Result<_> {
        let mut reader = ImageReader::open(file)?.with_guessed_format()?;
        let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
        // The size is checked below, with a better message.
        reader.no_limits();
        let mut decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        let orientation = decoder.orientation()?;
        ensure!(
            width.max(height) <= LONGEST_SIDE,
            "it is {width}x{height}, and a side can be at most {LONGEST_SIDE}"
        );
        ensure!(!is_jpeg || has_its_end(&std::fs::read(file)?), "it is cut off");
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(imageops::flip_vertical(&picture.into_rgba8()))
    };
    // The decoder's errors repeat their causes, so only the first line of the chain is kept.
    read().map_err(|error| {
        anyhow::anyhow!("{} cannot be read as a PNG or JPEG: {error}", file.display())
    })
}

/// The JPEG decoder paints what is missing grey, and says nothing.
fn has_its_end(jpeg: &[u8]) -> bool {
    // The headers are passed over, since a thumbnail among them has an end of its own.
    let mut rest = jpeg.get(2..).unwrap_or_default();
    while let [0xFF, 0xC0..0xD0 | 0xDB..=0xFE, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|marker| marker == [0xFF, 0xD9])
}

/// A new file beside `file`, which goes away unless it is renamed.
fn draft(file: &Path) -> Result<tempfile::NamedTempFile> {
    let folder = std::path::absolute(file)?.with_file_name("");
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let made = builder.prefix(".viewer").tempfile_in(folder);
    made.map_err(|error| anyhow::anyhow!("{} cannot be written: {}", file.display(), error.kind()))
}

/// Lets a bad path fail before the work, not after it.
pub fn check_writable(file: &Path) -> Result<()> {
    draft(file).map(drop)
}

/// Writes a PNG that appears whole or not at all.
pub fn save(file: &Path, picture: &RgbaImage) -> Result<()> {
    let mut draft = draft(file)?;
    let mut png = std::io::Cursor::new(Vec::new());
    imageops::flip_vertical(picture).write_to(&mut png, ImageFormat::Png)?;
    let written = draft
        .write_all(png.get_ref())
        .and_then(|()| draft.persist(file).map_err(|error| error.error));
    written.with_context(|| format!("{} cannot be written", file.display()))?;
    println!("wrote {}", file.display());
    Ok(())
}
