//! The plate as a PNG, with a pixel for each cell: red is the hottest, and blue as far below 0.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rmpi_safe::prelude::*;

use crate::plate::Plate;

/// Each rank puts its pixels into a window on rank 0, which writes the file. Collective.
pub(crate) fn draw(plate: &mut Plate, path: &Path) -> Result<()> {
    let extreme = plate.greatest(|_, temperature| temperature.abs())?.max(f64::MIN_POSITIVE);
    let array = plate.cells.local()?;
    let shade = |(_, index): (_, usize)| (128.0 * (1.0 - array[index] / extreme)) as u8;
    let own: Vec<u8> = plate.tile.cells().map(shade).collect();

    let ([height, width], is_first) = (plate.size, plate.grid.rank() == 0);
    let mut pixels = Window::allocate(&plate.grid, if is_first { height * width } else { 0 })?;
    let epoch = pixels.fence()?;
    epoch.put(0, Selection::<u8>::subarray(plate.tile.on_plate(plate.size))?.on(0), &own)?;
    epoch.close()?;
    if is_first {
        fs::write(path, encode(&pixels.local()?, plate.size)?)
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(())
}

fn encode(pixels: &[u8], [height, width]: [usize; 2]) -> Result<Vec<u8>> {
    let palette = (0..256).flat_map(|shade| colorous::RED_YELLOW_BLUE.eval_rational(shade, 256).as_array());
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette.collect::<Vec<u8>>());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(bytes)
}
