//! How deep has the guest's stack in memory been, and what have calls left on it?

use crate::record::ContextId;

/// Past this many runs of calls, what more is left counts for the last.
const MOST_LEFTOVERS: usize = 1 << 16;

/// What a run of calls from one stack has left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leftover {
    /// Absent for calls that ended in a trap or an exception.
    pub context: Option<ContextId>,
    pub calls: u64,
    pub bytes: u64,
}

#[derive(Clone, Default)]
pub struct GuestStack {
    pub deepest: u64,
    pub deepest_at: Option<ContextId>,
    /// The bytes in use between calls. The leftovers add up to it.
    pub left: u64,
    /// Oldest first, as they lie on the stack.
    pub leftovers: Vec<Leftover>,
}

impl GuestStack {
    pub fn deepen(&mut self, bytes: u64, context: ContextId) {
        if bytes > self.deepest {
            self.deepest = bytes;
            self.deepest_at = Some(context);
        }
    }

    /// Notes how many bytes are in use while no call is under way.
    pub fn rest_at(&mut self, bytes: u64, context: Option<ContextId>) {
        if bytes > self.left {
            self.leave(bytes - self.left, context);
        } else {
            self.give_back(self.left - bytes);
        }
        self.left = bytes;
    }

    fn leave(&mut self, bytes: u64, context: Option<ContextId>) {
        let is_full = self.leftovers.len() >= MOST_LEFTOVERS;
        match self.leftovers.last_mut() {
            Some(last) if last.context == context || is_full => {
                last.calls += 1;
                last.bytes += bytes;
            }
            _ => self.leftovers.push(Leftover {
                context,
                calls: 1,
                bytes,
            }),
        }
    }

    fn give_back(&mut self, mut bytes: u64) {
        while bytes > 0
            && let Some(last) = self.leftovers.pop()
        {
            if last.bytes > bytes {
                self.leftovers.push(Leftover {
                    calls: last.calls.saturating_sub(1).max(1),
                    bytes: last.bytes - bytes,
                    ..last
                });
            }
            bytes = bytes.saturating_sub(last.bytes);
        }
    }

    pub fn contexts(&self) -> impl Iterator<Item = ContextId> {
        let leaving = self.leftovers.iter().filter_map(|it| it.context);
        leaving.chain(self.deepest_at)
    }
}
