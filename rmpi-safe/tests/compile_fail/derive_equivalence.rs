use rmpi_safe::datatype::Equivalence;

#[derive(Equivalence)]
enum Colour {
    Red,
}

#[derive(Equivalence)]
struct Named {
    name: String,
}

#[derive(Equivalence)]
struct Generic<T>(T);

fn main() {
    Generic::<char>::equivalent_datatype();
}
