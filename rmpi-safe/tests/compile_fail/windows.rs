use rmpi_safe::prelude::*;

#[derive(Clone, Copy, Equivalence)]
#[repr(C)]
struct Padded(u8, u32);

fn elements(world: &SimpleCommunicator) {
    let _ = Window::<bool>::allocate(world, 1);
    let _ = Window::<Padded>::allocate(world, 1);
}

fn calls(window: &mut Window<f64>, dynamic: &DynamicWindow<f64>) -> Result<()> {
    window.fence()?.flush(0)?;
    window.start(&[0])?.rget(0, 0, [0.0])?;
    window.lock_all()?.put(0, 0, &[1u8])?;
    window.lock_all()?.compare_and_swap(0, 0, 0.0, 1.0)?;
    dynamic.lock_all()?.put(0, 0usize, &[1.0])
}

fn main() {}
