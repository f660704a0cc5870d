//! What a change does to each file, whatever steps that takes.

use foldhash::HashMap;

use super::{Image, Step};
use crate::policy::{CheckedPath, is_in_trash};

#[derive(Clone, Copy)]
pub struct Effect<'a> {
    /// Where the file was and what it held. `None` if it is created.
    pub before: Option<(&'a CheckedPath, &'a Image)>,
    /// `None` if it is removed. A file that goes to the trash is moved.
    pub after: Option<(&'a CheckedPath, &'a Image)>,
    /// Where in the trash the old content of a replaced file goes.
    pub displaced: Option<&'a CheckedPath>,
}

impl<'a> Effect<'a> {
    /// A file that is moved and edited has one.
    pub fn all(steps: &'a [Step]) -> Vec<Self> {
        let (mut effects, mut moved) = (Vec::new(), HashMap::default());
        for step in steps {
            match step {
                Step::Move { from, to, image, .. } => {
                    moved.insert(to, (effects.len(), from));
                    effects.push(Self { before: Some((from, image)), after: Some((to, image)), displaced: None });
                }
                Step::Put { path, before, after, trash } => {
                    let earlier = moved.get(path).copied();
                    let before = before.as_ref().map(|image| (earlier.map_or(path, |(_, from)| from), image));
                    let effect =
                        Self { before, after: after.as_ref().map(|image| (path, image)), displaced: trash.as_ref() };
                    match earlier {
                        Some((index, _)) => effects[index] = effect,
                        None => effects.push(effect),
                    }
                }
                Step::Folder { .. } | Step::Prune { .. } => {}
            }
        }
        effects
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a CheckedPath> + use<'a> {
        [self.before, self.after].into_iter().flatten().map(|(path, _)| path)
    }

    /// As a caller sees it, to whom a file in the trash is gone.
    pub fn outside_trash(self) -> Self {
        let [before, after] = [self.before, self.after].map(|side| side.filter(|(path, _)| !is_in_trash(path)));
        Self { before, after, ..self }
    }

    pub fn is_edit(&self) -> bool {
        self.before.map(|(_, image)| image.hash) != self.after.map(|(_, image)| image.hash)
    }
}
