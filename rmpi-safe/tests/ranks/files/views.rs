//! Views of arrays, what a view reports, and shaped buffers.

use rmpi_safe::datatype::{Block, Darray, DarrayAxis, Distribution, Order, Primitive};
use rmpi_safe::file::{Packed, ViewPlan};

use super::*;

#[rmpi_safe::test(ranks = 4, nodes = [0, 0, 1, 1])]
fn a_matrix_written_in_quarters_is_read_back_by_three_ranks(world: SimpleCommunicator) -> Result<()> {
    const ROWS: usize = 300;
    const COLUMNS: usize = 502;
    with_path(&world, |path| {
        let (rank, height, width) = (world.rank() as usize, ROWS / 2, COLUMNS / 2);
        let (top, left) = (rank / 2 * height, rank % 2 * width);
        // The quarter has a rim of ghost cells, which stays out of the file.
        let mut rimmed = vec![-1.0; (height + 2) * (width + 2)];
        for (row, column) in (0..height).flat_map(|row| (0..width).map(move |column| (row, column))) {
            rimmed[(row + 1) * (width + 2) + column + 1] = ((top + row) * COLUMNS + left + column) as f64;
        }
        let inside = Selection::<f64>::subarray(Subarray::new(
            [height + 2, width + 2],
            [1..height + 1, 1..width + 1],
        ))?;
        let mut file = File::<f64>::create(&world, path)?;
        file.set_view(FileView::subarray(Subarray::new(
            [ROWS, COLUMNS],
            [top..top + height, left..left + width],
        )))?;
        file.write_all(&inside.on(&rimmed))?;
        let again = file.start_read_at_all(0, inside.on(vec![-1.0; rimmed.len()]))?.wait()?;
        assert_eq!(again.into_inner(), rimmed);
        file.close()?;
        assert!(contents::<f64>(&world, path)?.into_iter().eq((0..ROWS * COLUMNS).map(|index| index as f64)));

        let color = if rank < 3 { Color::with_value(0) } else { Color::undefined() };
        let Some(three) = world.split_by_color(color) else { return Ok(()) };
        let axis = |size, processes, distribution| DarrayAxis { size, processes, distribution };
        let axes = vec![axis(ROWS, 1, Distribution::None), axis(COLUMNS, 3, Distribution::Cyclic(4))];
        let mut file = File::<f64>::open(&three, path)?;
        file.set_view(FileView::darray(Darray { rank, axes, order: Order::RowMajor }))?;
        let is_own = |index: &usize| index % COLUMNS / 4 % 3 == rank;
        let expected: Vec<_> = (0..ROWS * COLUMNS).filter(is_own).map(|index| index as f64).collect();
        let mut share = vec![0.0; expected.len()];
        file.read_all(&mut share)?;
        assert_eq!(share, expected);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 1)]
fn a_view_reports_itself_and_where_its_elements_lie(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (mut file, int) = (File::<i32>::create(&world, path)?, Primitive::I32.layout());
        assert_eq!(file.view(), ViewPlan { displacement: Some(0), ..ViewPlan::of(int) });
        let pattern = int.vector(2, 2, 3)?.resized(0, 32)?;
        file.set_view(FileView::pattern(|_| Ok(pattern.clone())).displacement(100))?;
        let saved = file.view();
        assert_eq!(saved, ViewPlan { displacement: Some(100), pattern, ..ViewPlan::of(int) });
        file.set_view(FileView::whole())?;
        file.set_view(saved.into())?;
        assert_eq!(
            [0, 1, 2, 3, 4].map(|offset| file.byte_offset(offset).unwrap()),
            [100, 104, 112, 116, 132]
        );
        assert_fails(file.byte_offset(u64::MAX / 8), ErrorClass::Arg, "beyond any file");
        assert_fails(file.write_at(1 << 60, &[0]), ErrorClass::Arg, "beyond any file");

        // A pattern costs what its constructors do, and offsets go beyond 32 bits.
        file.set_view(FileView::pattern(|element| element.vector(1 << 40, 1, 2)))?;
        file.write_at(1 << 30, &[7, 8])?;
        assert_eq!((file.size()?, file.start_read_at(1 << 30, [0; 2])?.wait()?), ((8 << 30) + 12, [7, 8]));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_bad_view_on_one_rank_changes_nothing_on_any(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let mut file = File::<i32>::create(&world, path)?;
        file.write_all(&[10, 11, 12])?;
        let twice = || FileView::pattern(|element| element.indexed_block(1, [0, 0, 1]));
        for (view, class, words) in [
            (FileView::interleaved(1, 2, 2), ErrorClass::Arg, "among 2"),
            (
                FileView::pattern(|_| Primitive::F32.layout().contiguous(2)),
                ErrorClass::Type,
                "does not consist",
            ),
            (FileView::pattern(|element| element.indexed_block(1, [-1])), ErrorClass::Type, "negative"),
            (FileView::pattern(|element| element.indexed_block(1, [1, 0])), ErrorClass::Type, "ascend"),
            (FileView::pattern(|element| element.contiguous(2)?.resized(0, 4)), ErrorClass::Type, "ascend"),
            (twice(), ErrorClass::Type, "overlap"),
            (FileView::whole().displacement(u64::MAX), ErrorClass::Arg, "beyond"),
            (
                FileView::whole().representation(DataRepresentation::EXTERNAL32),
                ErrorClass::NotSame,
                "representation",
            ),
        ] {
            assert_fails(
                file.set_view(if world.rank() == 1 { view } else { FileView::whole() }),
                class,
                words,
            );
        }
        assert_eq!(file.position()?, 3);

        // A file that is only read may show an element twice.
        let (mut file, mut values) = (File::<i32>::open(&world, path)?, [0; 6]);
        file.set_view(twice())?;
        assert_eq!((file.read_all(&mut UpTo(&mut values))?, values), (5, [10, 10, 11, 12, 12, 0]));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3)]
fn a_rank_whose_view_is_empty_takes_part(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (rank, mut file) = (world.rank(), File::<i32>::create(&world, path)?);
        let empty = FileView::pattern(|element| element.indexed(Vec::<Block>::new()));
        file.set_view(if rank == 0 { empty } else { FileView::interleaved(1, rank as usize - 1, 2) })?;
        file.write_all(&vec![rank; if rank == 0 { 0 } else { 3 }])?;
        assert_eq!(contents::<i32>(&world, path)?, [1, 2, 1, 2, 1, 2]);
        assert_fails(file.write_all(&[0]), ErrorClass::Arg, "no elements");
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_byte_from_a_file_becomes_a_valid_bool(world: SimpleCommunicator) -> Result<()> {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Equivalence)]
    struct Padded(bool, u16);

    with_path(&world, |path| {
        prepare(&world, path, &[0u8, 0, 2, 2, 255, 255])?;
        let (mut file, mut flags) = (updating().open::<u8>(&world, path)?, [[true; 3]; 2]);
        file.set_view(FileView::interleaved(1, world.rank() as usize, 2))?;
        file.read_at(0, &mut Packed(&mut flags[0]))?;
        file.read_at_all(0, &mut Packed(&mut flags[1]))?;
        assert_eq!(flags.map(|flags| std::hint::black_box(flags).map(u8::from)), [[0, 1, 1]; 2]);
        file.write_at_all(0, &Packed(&Padded(true, 0x0707)))?;
        assert_eq!(contents::<u8>(&world, path)?, [1, 1, 7, 7, 7, 7]);
        assert_eq!(file.start_read_at(0, Packed(vec![Padded::default()]))?.wait()?.0, [Padded(true, 0x0707)]);
        Ok(())
    })
}
