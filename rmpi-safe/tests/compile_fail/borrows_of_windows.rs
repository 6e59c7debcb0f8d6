use rmpi_safe::prelude::*;

fn slice_across_an_epoch(window: &mut Window<u8>) -> Result<u8> {
    let local = window.local()?;
    window.lock_all()?.put(0, 0, &[1])?;
    Ok(local[0])
}

fn slice_within_an_epoch(window: &mut Window<u8>) -> Result<()> {
    let epoch = window.fence()?;
    window.local()?[0] = 1;
    epoch.close()
}

fn slice_after_a_thaw(window: &mut Window<u8>) -> Result<u8> {
    let table = window.freeze()?;
    let part = table.part(0)?;
    table.thaw()?;
    Ok(part[0])
}

fn view_after_its_epoch(window: &Window<u8>) -> Result<u8> {
    let epoch = window.lock_all()?;
    let view = epoch.view(0)?;
    epoch.close()?;
    view.load(0)
}

fn epoch_after_its_window(window: Window<u8>) -> Result<()> {
    let epoch = window.lock_all()?;
    window.free()?;
    epoch.put(0, 0, &[1])
}

fn slice_of_an_exposed_buffer(buffer: SharedBuffer<u8>) -> u8 {
    let slice = &buffer[..];
    let _exposed = buffer.expose();
    slice[0]
}

fn main() {}
