//! Finds raw tool names by the way a handler writes them.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::runtime::Handler;

type Table = HashMap<Arc<str>, SmallVec<[Arc<str>; 1]>>;

/// A handler's table is built when it is first needed: most servers meet one or two of the handlers.
#[derive(Debug, Default)]
pub struct Forms([OnceLock<Table>; Handler::COUNT]);

impl Forms {
    /// The tools that `handler` writes as `form`. `tools` must give the same names on every call.
    pub fn find<I: Iterator<Item = Arc<str>>>(
        &self,
        handler: Handler,
        form: &str,
        tools: impl FnOnce() -> I,
    ) -> &[Arc<str>] {
        let table = self.0[handler.index()].get_or_init(|| {
            let mut table = Table::default();
            for tool in tools() {
                for form in handler.runtime().forms(&tool) {
                    let form = if form == *tool { Arc::clone(&tool) } else { form.into() };
                    table.entry(form).or_default().push(Arc::clone(&tool));
                }
            }
            table
        });
        table.get(form).map_or(&[], |tools| tools)
    }
}

/// A set of raw tool names that a call's name can be matched against.
pub trait KnownTools {
    /// Each name once.
    fn tools(&self) -> impl Iterator<Item = &str>;

    fn written_as(&self, handler: Handler, form: &str) -> &[Arc<str>];
}
