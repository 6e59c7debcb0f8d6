use rmpi_safe::datatype::Selection;
use rmpi_safe::operation::{UserOperation, reduce_local_into};

fn main() {
    let operation = {
        let table = vec![1];
        let table = &table;
        UserOperation::commutative(move |_, _| assert_eq!(table[0], 1))
    };
    reduce_local_into(&1, &mut 2, &operation);

    let mut values = vec![0; 4];
    let selection = Selection::strided(2, 1, 2).unwrap();
    let mut elements = selection.of_mut(&mut values).unwrap();
    values.clear();
    reduce_local_into(&[1, 2], &mut elements, &operation);
}
