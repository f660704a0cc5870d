use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, SystemTime};

use super::*;
use crate::testing::{Scratch, path};

const ACTOR: Actor<'_> = Actor { user: "u", client: "c", tool: "t" };
const FILES: [(&str, &str); 4] = [("a.md", "a"), ("b.md", "b"), ("d/c.md", "c"), ("gone.md", "g")];

type Fault = Box<dyn FnOnce() -> Result<()>>;

thread_local! {
    /// How many fault points to pass, and what happens at the next.
    static FAULT: RefCell<Option<(usize, Fault)>> = const { RefCell::new(None) };
}

pub fn fault_point() -> Result<()> {
    match FAULT.take() {
        Some((0, fault)) => return fault(),
        waiting => FAULT.set(waiting.map(|(points, fault)| (points - 1, fault))),
    }
    Ok(())
}

fn crash() -> Result<()> {
    resume_unwind(Box::new("crash"))
}

/// A change with a step of every kind.
fn plan(store: &Store) -> Changeset<'_> {
    let (mut changes, open) = (Changeset::new(store), |name| store.open(&path(name)).unwrap());
    changes.rename(&open("a.md"), &path("new/deep/a.md")).unwrap();
    for name in ["a.md", "b.md", "d/c.md"] {
        changes.replace(Original::read(open(name)).unwrap(), format!("new {name}").into()).unwrap();
    }
    changes.remove(&open("gone.md")).unwrap();
    changes.create(&path("made.md"), Image::of("m".into())).unwrap();
    changes
}

fn planned_result() -> BTreeMap<String, String> {
    Scratch::new(&[("new/deep/a.md", "new a.md"), ("b.md", "new b.md"), ("d/c.md", "new d/c.md"), ("made.md", "m")])
        .contents()
}

/// Commits the plan once for each fault point. `None` stands for a crash.
fn at_every_point(
    fault: impl Fn(&Scratch) -> Fault,
    mut check: impl FnMut(&Scratch, Option<std::result::Result<(), Failure>>),
) {
    for point in 0.. {
        let scratch = Scratch::new(&FILES);
        let mut journal = Journal::open(&scratch.state).unwrap();
        FAULT.set(Some((point, fault(&scratch))));
        let outcome = catch_unwind(AssertUnwindSafe(|| plan(&scratch.store).commit(&mut journal, &ACTOR).map(drop)));
        drop(journal);
        if FAULT.take().is_some() {
            assert!(point > 12, "the commit has only {point} fault points");
            return assert_eq!(scratch.contents(), planned_result());
        }
        check(&scratch, outcome.ok());
    }
}

fn restart(scratch: &Scratch) {
    let mut journal = Journal::open(&scratch.state).unwrap();
    recover(&scratch.store, &mut journal).unwrap();
    assert!(journal.unsettled().unwrap().is_empty());
}

#[test]
fn a_crash_at_any_point_leaves_all_or_nothing() {
    let (untouched, mut finished) = (Scratch::new(&FILES).contents(), Vec::new());
    at_every_point(
        |_| Box::new(crash),
        |scratch, _| {
            restart(scratch);
            finished.push(scratch.contents() != untouched);
            assert!([&untouched, &planned_result()].contains(&&scratch.contents()), "{:?}", scratch.contents());
        },
    );
    assert!(finished.is_sorted() && finished.contains(&true) && finished.contains(&false));
}

#[test]
fn recovery_needs_only_the_journal() {
    at_every_point(
        |_| Box::new(crash),
        |scratch, _| {
            let has_begun = !scratch.contents().contains_key("a.md");
            for name in scratch.contents().keys().filter(|name| name.ends_with(".tmp")) {
                fs::remove_file(scratch.store.path.join(name)).unwrap();
            }
            restart(scratch);
            assert_eq!(scratch.contents(), if has_begun { planned_result() } else { Scratch::new(&FILES).contents() });
        },
    );
}

#[test]
fn recovery_leaves_a_file_that_was_edited_meanwhile() {
    at_every_point(
        |_| Box::new(crash),
        |scratch, _| {
            scratch.write("b.md", "theirs");
            restart(scratch);
            let mut expected = if scratch.contents().contains_key("a.md") {
                Scratch::new(&FILES).contents()
            } else {
                planned_result()
            };
            expected.insert("b.md".into(), "theirs".into());
            assert_eq!(scratch.contents(), expected);
        },
    );
}

#[test]
fn a_failed_commit_is_taken_back_and_never_finished() {
    at_every_point(
        |_| Box::new(|| Err(Error::internal("disk full"))),
        |scratch, outcome| {
            assert_eq!(outcome.unwrap().unwrap_err().error.message, "Internal error: disk full. Nothing was changed.");
            assert_eq!(scratch.contents(), Scratch::new(&FILES).contents());
            restart(scratch);
            assert_eq!(scratch.contents(), Scratch::new(&FILES).contents());
        },
    );
}

#[test]
fn an_editor_that_saves_at_any_point_keeps_its_text() {
    for (name, by_rename) in [("b.md", false), ("b.md", true), ("gone.md", false), ("made.md", false)] {
        let save = |scratch: &Scratch| -> Fault {
            let (note, draft) = (scratch.store.path.join(name), scratch.store.path.join("draft"));
            Box::new(move || {
                fs::write(if by_rename { &draft } else { &note }, "theirs").unwrap();
                let _ = fs::rename(draft, note);
                Ok(())
            })
        };
        at_every_point(save, |scratch, outcome| {
            let mut expected = match outcome.unwrap() {
                Ok(()) => planned_result(),
                Err(failure) => {
                    assert!(failure.retry, "{failure:?}");
                    Scratch::new(&FILES).contents()
                }
            };
            expected.insert(name.into(), "theirs".into());
            assert_eq!(scratch.contents(), expected);
        });
    }
}

#[test]
fn text_written_through_an_old_handle_becomes_a_conflict_copy() {
    let mut copies = 0;
    let write_late = |scratch: &Scratch| -> Fault {
        let mut handle = fs::File::options().append(true).open(scratch.store.path.join("b.md")).unwrap();
        Box::new(move || std::io::Write::write_all(&mut handle, b" theirs").map_err(Error::internal))
    };
    at_every_point(write_late, |scratch, _| {
        let holders: Vec<String> =
            scratch.contents().into_iter().filter(|(_, text)| text == "b theirs").map(|(name, _)| name).collect();
        assert!(
            holders == ["b.md"] || (holders.len() == 1 && holders[0].starts_with("b (Conflicted copy ")),
            "{holders:?}"
        );
        copies += usize::from(holders != ["b.md"]);
    });
    assert!(copies > 0);
}

#[test]
fn the_journal_keeps_both_images_small_or_large() {
    let large = "large ".repeat(400_000);
    let scratch = Scratch::new(&[("a.md", "before"), ("large.bin", &large), ("trashed.md", "trashed")]);
    let (mut journal, open) = (Journal::open(&scratch.state).unwrap(), |name| scratch.store.open(&path(name)).unwrap());
    let mut changes = Changeset::new(&scratch.store);
    changes.trash(&open("trashed.md")).unwrap();
    changes.replace(Original::read(open("a.md")).unwrap(), "after".into()).unwrap();
    changes.remove(&open("large.bin")).unwrap();
    changes.commit(&mut journal, &ACTOR).unwrap();
    drop(journal);

    let journal = Journal::open(&scratch.state).unwrap();
    for text in ["before", "after", "trashed", &large] {
        let mut kept = String::new();
        journal.content(&Image::of(text.into())).unwrap().unwrap().read_to_string(&mut kept).unwrap();
        assert!(kept == text);
    }
    assert_eq!(fs::read_dir(scratch.state.join("images")).unwrap().count(), 1);
}

#[test]
fn a_write_keeps_permissions_attributes_and_birth_and_moves_the_mtime_on() {
    let scratch = Scratch::new(&[("a.md", "0")]);
    let (mut journal, open) = (Journal::open(&scratch.state).unwrap(), || scratch.store.open(&path("a.md")).unwrap());
    open().file.set_permissions(fs::Permissions::from_mode(0o640)).unwrap();
    open().file.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    let has_attributes =
        rustix::fs::fsetxattr(open().file, "user.tag", b"red", rustix::fs::XattrFlags::empty()).is_ok();
    let born = open().birth().time;

    for text in ["1", "2"] {
        let (mut changes, previous) = (Changeset::new(&scratch.store), open().stamp.modified());
        changes.replace(Original::read(open()).unwrap(), text.into()).unwrap();
        changes.commit(&mut journal, &ACTOR).unwrap();
        assert_eq!(open().stamp.modified(), previous + 1);
    }
    assert_eq!(open().file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(rustix::fs::fgetxattr(open().file, "user.tag", &mut [0u8; 8]).is_ok(), has_attributes);
    assert_eq!(journal.first_births().unwrap(), [(open().birth(), born)].into());
}

#[test]
fn a_journal_from_a_later_release_is_not_touched() {
    let scratch = Scratch::new(&[]);
    drop(Journal::open(&scratch.state).unwrap());
    rusqlite::Connection::open(scratch.state.join("journal.sqlite"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    assert!(
        format!("{:#}", Journal::open(&scratch.state).err().unwrap()).contains("format 99, from a later vaultgate")
    );
}

#[test]
fn a_replacement_that_crashes_or_fails_leaves_the_old_file_in_place_or_in_the_trash() {
    for (crashes, point) in [true, false].into_iter().flat_map(|crashes| (0..7).map(move |point| (crashes, point))) {
        let scratch = Scratch::new(&[("a.pdf", "old")]);
        let (mut journal, mut changes) = (Journal::open(&scratch.state).unwrap(), Changeset::new(&scratch.store));
        let file = scratch.store.open(&path("a.pdf")).unwrap();
        let place = changes.supersede(&file, Image::of_file(&file).unwrap(), Image::of("new".into())).unwrap();
        FAULT
            .set(Some((point, if crashes { Box::new(crash) } else { Box::new(|| Err(Error::internal("disk full"))) })));
        let outcome = catch_unwind(AssertUnwindSafe(|| changes.commit(&mut journal, &ACTOR).is_ok()));
        drop((journal, FAULT.take()));
        restart(&scratch);

        let is_replaced = scratch.contents() == Scratch::new(&[("a.pdf", "new"), (&place, "old")]).contents();
        assert!(
            is_replaced || scratch.contents() == Scratch::new(&[("a.pdf", "old")]).contents(),
            "{:?}",
            scratch.contents()
        );
        assert_eq!(is_replaced, outcome.unwrap_or(point >= 4), "at {point}");
        assert_eq!(Journal::open(&scratch.state).unwrap().trashed.origin(&place).as_deref(), Some("a.pdf"));
    }
}
