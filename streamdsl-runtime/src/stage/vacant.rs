//! A stage that does nothing. It fills the old number of a stage that the builder has moved to a later one.

use super::{Role, Stage, StageFactory};
use crate::dataflow::Setup;
use crate::report::Report;

pub(crate) struct Vacant;

impl StageFactory for Vacant {
    fn role(&self) -> Role {
        Role::Vacant
    }

    fn instantiate(&self, _setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        Box::new(Self)
    }
}

impl Stage for Vacant {
    fn finish(self: Box<Self>, _report: &mut Report) {}
}
