//! The frames of an interpreted program. Each position in each piece of code is a site.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use crate::wire::SiteId;
use crate::wire::event::{FIRST_INTERPRETED_SITE, FIRST_TYPE_SITE};
use crate::wire::interpreted::{Code, CodeKey, CodePart};

/// The position of a frame among all that have been logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InterpretedId(u32);

impl InterpretedId {
    /// Stands for interpreted frames that were cut.
    pub const CUT: Self = Self(0);
    /// Stands for the interpreter's own calls, past the first few below an interpreted frame.
    pub const DEEPER_CALLS: Self = Self(1);
    const FIRST_OF_CODE: u32 = 2;

    /// Gives nothing for a site of another kind.
    pub fn of_site(site: SiteId) -> Option<Self> {
        let is_interpreted = (FIRST_INTERPRETED_SITE..FIRST_TYPE_SITE).contains(&site);
        is_interpreted.then(|| Self(site.0 - FIRST_INTERPRETED_SITE.0))
    }

    pub const fn site(self) -> SiteId {
        SiteId(FIRST_INTERPRETED_SITE.0 + self.0)
    }
}

#[derive(Clone)]
pub struct InterpretedFrame {
    pub code: Arc<Code>,
    pub position: u32,
}

/// Copies share their table, until one of them gets another frame.
#[derive(Clone, Default)]
pub struct InterpretedFrames(Arc<Vec<InterpretedFrame>>);

impl InterpretedFrames {
    /// Gives nothing for a frame that has no code.
    pub fn get(&self, id: InterpretedId) -> Option<&InterpretedFrame> {
        self.0
            .get(id.0.checked_sub(InterpretedId::FIRST_OF_CODE)? as usize)
    }

    fn add(&mut self, frame: InterpretedFrame) -> InterpretedId {
        let id = InterpretedId(InterpretedId::FIRST_OF_CODE + self.0.len() as u32);
        if id.site() >= FIRST_TYPE_SITE {
            return InterpretedId::CUT;
        }
        Arc::make_mut(&mut self.0).push(frame);
        id
    }
}

/// The position of a piece of code among those that differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CodeId(u32);

/// Numbers the frames of all logs of one heap.
#[derive(Clone, Default)]
pub struct Numbering {
    pub frames: InterpretedFrames,
    codes: Vec<Arc<Code>>,
    /// A guest defines code again when it has forgotten it, and may compile one text many times.
    by_content: FxHashMap<Arc<Code>, CodeId>,
    by_position: FxHashMap<(CodeId, u32), InterpretedId>,
}

/// What one log has defined.
#[derive(Clone, Default)]
pub struct Definitions {
    parts: Vec<CodePart>,
    by_key: FxHashMap<CodeKey, CodeId>,
}

impl Definitions {
    pub fn add_part(&mut self, part: CodePart) {
        self.parts.push(part);
    }
}

impl Numbering {
    /// Defines code from the parts that came before.
    pub fn define(&mut self, key: CodeKey, of_log: &mut Definitions) -> Result<()> {
        // A stack overflow may have ended an earlier definition halfway.
        let parts = std::mem::take(&mut of_log.parts).last_chunk().cloned();
        let code = Code::new(parts.context("the event log lacks a part of a piece of code")?);
        let entry = self.by_content.entry(Arc::new(code));
        let id = *entry.or_insert_with_key(|code| {
            self.codes.push(Arc::clone(code));
            CodeId(self.codes.len() as u32 - 1)
        });
        of_log.by_key.insert(key, id);
        Ok(())
    }

    pub fn id_of(
        &mut self,
        key: CodeKey,
        position: u32,
        of_log: &Definitions,
    ) -> Result<InterpretedId> {
        if key == CodeKey::CUT {
            return Ok(InterpretedId::CUT);
        }
        let code = of_log.by_key.get(&key);
        let code = *code.context("the event log names unknown code")?;
        Ok(
            *self.by_position.entry((code, position)).or_insert_with(|| {
                let code = Arc::clone(&self.codes[code.0 as usize]);
                self.frames.add(InterpretedFrame { code, position })
            }),
        )
    }
}
