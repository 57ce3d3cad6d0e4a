//! The functions of an old profile, with their flows, which are worked out once they are needed.

use std::sync::OnceLock;

use super::flow::Flow;
use crate::profile::saved::Function;

pub struct Past<'a> {
    pub functions: &'a [Function],
    flows: Vec<OnceLock<Flow>>,
}

impl<'a> Past<'a> {
    pub fn new(functions: &'a [Function]) -> Self {
        Past { functions, flows: functions.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn flow(&self, function: u32) -> &Flow {
        self.flows[function as usize].get_or_init(|| Flow::measured(&self.functions[function as usize]))
    }
}
