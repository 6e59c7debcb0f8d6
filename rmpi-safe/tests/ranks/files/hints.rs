//! The hints of files.

use std::os::unix::fs::MetadataExt;

use super::*;

#[rmpi_safe::test(ranks = 2)]
fn hints_merge_and_only_those_in_use_come_back(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let style = ["random", "write_once, sequential"][world.rank() as usize];
        let given = [
            ("cb_nodes", "3"),
            ("file_perm", "0600"),
            ("access_style", style),
            ("colour", "blue"),
            ("filename", "x"),
        ];
        let mut file = OpenOptions::creating().info(given).open::<u8>(&world, path)?;
        assert_eq!(fs::metadata(path)?.mode() & 0o777, 0o600);
        file.set_info(&Info::from([
            ("cb_block_size", "4096"),
            ("file_perm", "0666"),
            ("striping_factor", "2"),
        ]))?;
        file.set_view(
            FileView::whole().info([("collective_buffering", ["no", "false"][world.rank() as usize])]),
        )?;
        let info = file.info();
        let keys = ["cb_nodes", "cb_block_size", "cb_buffer_size", "file_perm", "access_style", "filename"];
        assert_eq!(
            keys.map(|key| info.get(key).unwrap()),
            ["3", "4096", "4194304", "0600", style, path.to_str().unwrap()]
        );
        assert_eq!(info.boolean("collective_buffering")?, Some(false));
        assert_eq!([info.get("colour"), info.get("striping_factor")], [None; 2]);
        assert_eq!(info.get("mpi_memory_alloc_kinds"), Some("mpi,system"));
        assert_eq!(file.requested_info().get("colour"), Some("blue"));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_hint_that_is_invalid_or_differs_changes_nothing(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let file = File::<u8>::create(&world, path)?;
        let before = file.info();
        for (key, values, class) in [
            ("cb_buffer_size", ["1", "0"], ErrorClass::InfoValue),
            ("access_style", ["random", "sideways"], ErrorClass::InfoValue),
            ("file_perm", ["600", "rw"], ErrorClass::InfoValue),
            ("cb_nodes", ["1", "2"], ErrorClass::NotSame),
            ("chunked", ["4,4", "4,5"], ErrorClass::NotSame),
        ] {
            let info = Info::from([(key, values[world.rank() as usize])]);
            assert_fails(file.set_info(&info), class, key);
            assert_fails(updating().info(info).open::<u8>(&world, path), class, key);
        }
        assert_eq!(file.info(), before);
        Ok(())
    })
}
