//! Random calls, seeded, against a simple model of what each buffer holds.

use gl_cuda::{
    Buffer, BufferOptions, Error, ObjectId, ObjectState, Transport,
    headless::{Headless, Profile},
};
use gl_cuda_tests::{Result, Rig, Setup, Test, bare, part::Part, pattern};

pub const TESTS: &[Test] =
    &[bare!(registry_follows_the_model), bare!(registry_follows_the_model_for_long).long()];

fn registry_follows_the_model() -> Result<()> {
    (0..3).try_for_each(|seed| run(seed, 2000))
}

/// Each part is a shorter history, with a seed of its own.
fn registry_follows_the_model_for_long() -> Result<()> {
    let part = Part::chosen()?;
    let seed = 99 + part.index as u64;
    let steps = part.of(0..1_000_000).count();
    run(seed, steps)
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Alive,
    Deleted,
    /// Its name is another buffer's, which the entry's `words` then describe.
    Replaced,
}

struct Entry {
    handle: Buffer<u32>,
    adopted: bool,
    fate: Fate,
    words: Vec<u32>,
    /// The forgotten mapping that holds it.
    held_by: Option<usize>,
}

struct Model<'a> {
    rig: &'a Rig,
    random: fastrand::Rng,
    entries: Vec<Entry>,
}

fn run(seed: u64, steps: usize) -> Result<()> {
    // This profile lets the test reuse a name at will.
    Rig::run(Setup { profile: Profile::Compatibility, ..Setup::default() }, |rig| {
        let other = Headless::new()?;
        let mut model = Model { rig, random: fastrand::Rng::with_seed(seed), entries: Vec::new() };
        rig.context.make_current()?;
        (0..steps).try_for_each(|step| {
            anyhow::Context::context(model.step(step, &other), format!("seed {seed}, step {step}"))
        })
    })
}

impl Model<'_> {
    fn words(&mut self) -> Vec<u32> {
        pattern::words(self.random.usize(1..300), self.random.u32(..1000))
    }

    /// Using a handle ends the forgotten mapping that holds it.
    fn touch(&mut self, index: usize) {
        let mapping = self.entries[index].held_by;
        self.entries.iter_mut().filter(|it| it.held_by == mapping).for_each(|it| it.held_by = None);
    }

    fn add(&mut self) -> Result<()> {
        let (rig, words, adopted) = (self.rig, self.words(), self.random.bool());
        let options = BufferOptions::new().transport(*self.random.choice(Transport::ALL).unwrap());
        let handle = match adopted {
            true => rig.interop.adopt_buffer(rig.new_buffer(&words))?,
            false => rig.interop.create_buffer_with(words.len(), options)?,
        };
        rig.write_buffer(handle.name(), &words);
        self.entries.push(Entry { handle, adopted, fate: Fate::Alive, words, held_by: None });
        Ok(())
    }

    fn remove(&mut self, index: usize, elsewhere: Option<&Headless>) -> Result<()> {
        self.touch(index);
        let mut entry = self.entries.swap_remove(index);
        let name = entry.handle.name();
        if let Some(other) = elsewhere {
            other.make_current()?;
            assert_eq!(
                self.rig.interop.map(&self.rig.stream, &mut entry.handle).err(),
                Some(Error::WrongGlContext)
            );
        }
        drop(entry.handle);
        self.rig.context.make_current()?;
        self.rig.interop.registry();
        assert_eq!(self.rig.is_buffer(name), entry.adopted && entry.fate != Fate::Deleted);
        self.rig.delete(&[ObjectId::Buffer(name)]);
        Ok(())
    }

    fn map(&mut self, range: std::ops::Range<usize>, forgets: Option<usize>) -> Result<()> {
        let rig = self.rig;
        let broken = range.clone().find(|&index| self.entries[index].fate != Fate::Alive);
        (range.start..broken.map_or(range.end, |index| index + 1))
            .for_each(|index| self.touch(index));
        let fate = broken.map(|index| self.entries[index].fate);
        let entries = &mut self.entries[range];
        match (
            rig.interop
                .map(&rig.stream, entries.iter_mut().map(|it| &mut it.handle).collect::<Vec<_>>()),
            fate,
        ) {
            (Err(Error::NoSuchObject { .. }), Some(Fate::Deleted))
            | (Err(Error::Replaced { .. }), Some(Fate::Replaced)) => return Ok(()),
            (Ok(mut mapping), None) => {
                mapping
                    .get()
                    .try_for_each(|mut view| rig.kernels.add(&rig.stream, &mut view, 1))?;
                if forgets.is_some() { std::mem::forget(mapping) } else { mapping.unmap()? }
            }
            (outcome, fate) => anyhow::bail!("{outcome:?} with {fate:?}"),
        }
        for entry in entries {
            entry.words.iter_mut().for_each(|word| *word += 1);
            entry.held_by = forgets;
        }
        Ok(())
    }

    fn step(&mut self, step: usize, other: &Headless) -> Result<()> {
        let (rig, count) = (self.rig, self.entries.len());
        if count == 0 || count < 8 && self.random.u8(..5) == 0 {
            return self.add();
        }
        let index = self.random.usize(..count);
        let words = self.words();
        let action = self.random.u8(..20);
        let entry = &mut self.entries[index];
        let name = entry.handle.name();
        let is_users = entry.adopted && entry.held_by.is_none() && entry.fate != Fate::Deleted;
        match action {
            0 => self.remove(index, None)?,
            1 => self.remove(index, Some(other))?,
            2..5 if is_users => {
                rig.respecify_buffer(name, &words);
                entry.words = words;
            }
            2..5 if !entry.adopted => {
                entry.handle.resize(words.len())?;
                entry.words = vec![0; words.len()];
                self.touch(index);
            }
            5 if is_users => {
                rig.delete(&[ObjectId::Buffer(name)]);
                entry.fate = Fate::Deleted;
                // Before GL can give the name to something else.
                self.map(index..index + 1, None)?;
                self.remove(index, None)?;
            }
            6 if is_users => {
                rig.delete(&[ObjectId::Buffer(name)]);
                rig.respecify_buffer(name, &words);
                (entry.fate, entry.words) = (Fate::Replaced, words);
            }
            7 | 8 => {
                entry.handle.refresh()?;
                entry.fate = Fate::Alive;
                self.touch(index);
            }
            _ => {
                let end = self.random.usize(index..count) + 1;
                self.map(index..end, (action < 11).then_some(step))?
            }
        }
        let listed = rig.interop.registry();
        assert_eq!(listed.len(), self.entries.len());
        for entry in &self.entries {
            let state = entry.held_by.map_or(ObjectState::Graphics, |_| ObjectState::Cuda);
            assert!(
                listed
                    .iter()
                    .any(|it| (it.id, it.state) == (ObjectId::Buffer(entry.handle.name()), state)),
                "step {step}"
            );
        }
        if let Some(entry) = self.entries.get(index).filter(|it| it.held_by.is_none()) {
            assert!(rig.read_buffer::<u32>(entry.handle.name()) == entry.words, "step {step}");
        }
        Ok(())
    }
}
