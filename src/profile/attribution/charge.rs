//! The walk along one stack that finds its site.

use super::classes::{Claim, FunctionClass};
use super::rules::Rules;
use crate::profile::{FunctionId, LabelSetId, Line};

/// What is known of a stack after its frames were walked from the outside in.
#[derive(Clone, Copy, Default)]
pub struct Charge {
    /// Absent for the empty stack.
    pub site: Option<Line>,
    /// The function that the site called.
    pub via: Option<FunctionId>,
    /// The innermost line of the user's JavaScript, or the frame that stands for lines that were
    /// not captured.
    pub caller: Option<Line>,
    /// Whether the stack has a function of the allocator. Only a CPU profile has such stacks.
    pub in_allocator: bool,
    /// The labels of the sample whose stack this is.
    pub labels: LabelSetId,
    pub(super) is_focused: bool,
    pub(super) is_ignored: bool,
    /// The site's claim.
    claim: Claim,
    /// Whether the stack has passed through an export by which blocks are asked for.
    in_allocator_export: bool,
    /// Whether a dropped frame has been met, which hides all that it calls.
    is_closed: bool,
}

impl Charge {
    /// Whether the site is a frame of the user's.
    pub fn is_own(&self) -> bool {
        self.claim.is_own()
    }

    /// Takes in the next frame inwards.
    pub(super) fn enter(&mut self, class: FunctionClass, line: u32, rules: &Rules) {
        // The outermost frame is never dropped, so that the stack keeps a site.
        self.is_closed |= class.is_dropped && self.site.is_some();
        if self.is_closed {
            return;
        }
        self.in_allocator |= class.is_allocator;
        self.is_focused |= class.is_focused;
        self.is_ignored |= class.is_ignored;

        let frame = Line {
            function: class.canonical,
            line,
        };
        if class.is_caller {
            self.caller = Some(frame);
        }
        if self.yields_site_to(class, rules) {
            self.site = Some(frame);
            self.via = None;
            self.claim = class.claim;
        } else if self.via.is_none() && !class.is_hidden {
            self.via = Some(class.canonical);
        }
        self.in_allocator_export |= class.claim == Claim::AllocatorExport;
    }

    fn yields_site_to(&self, class: FunctionClass, rules: &Rules) -> bool {
        // The true site may be among the frames that were cut, so no frame outside may stand in.
        if class.is_cut {
            return true;
        }
        // A block that a host asks for belongs to the export that it called. A function without a
        // name passes for the user's elsewhere, but here it is a layer of the allocator.
        let is_layer = class.claim == Claim::AllocatorExport
            || (matches!(class.claim, Claim::Own | Claim::Packaged) && class.is_nameless);
        if self.in_allocator_export && is_layer {
            return false;
        }
        // What the allocator calls is part of the allocator, even if it looks like the user's code.
        let is_allocators_helper = self.in_allocator
            && class.claim == Claim::Own
            && self.claim.is_own()
            && !rules.all_frames;
        class.claim >= self.claim && !is_allocators_helper
    }
}
