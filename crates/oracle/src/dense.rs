/// A contiguous tensor.
#[derive(Debug, Clone)]
pub struct Dense<T> {
    pub shape: Vec<usize>,
    pub data: Vec<T>,
}
