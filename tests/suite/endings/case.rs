//! The cases of the matrix, and their names.

use gl_cuda::{Transport, ring::Delivery};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Fault,
    Reset,
    /// A reset, after which another library retains the context again.
    ResetAndRetain,
    Exit,
    /// `main` returns.
    Return,
    /// The GL context is destroyed.
    GlGone,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Created,
    /// The buffer is adopted, and GL draws from it after each hand-back.
    Adopted,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MappingPoint {
    Before,
    Inside,
    After,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    ToGl,
    ToCuda,
    RoundTrip,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RingPoint {
    ProducerHolds,
    Queued,
    ConsumerHolds,
    Between,
}

/// The thread of a ring's CUDA end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Thread {
    Local,
    Worker,
}

/// What the program is doing, and how far it has got when the ending happens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Script {
    Mapping(Origin, MappingPoint),
    Ring(Direction, Delivery, RingPoint, Thread),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Case {
    pub ending: Ending,
    pub transport: Transport,
    pub script: Script,
    /// How many frames are handed over on the way to the point, behind a slow kernel.
    pub frames: usize,
}

impl Ending {
    const ALL: [Self; 6] =
        [Self::Fault, Self::Reset, Self::ResetAndRetain, Self::Exit, Self::Return, Self::GlGone];

    pub fn is_reset(self) -> bool {
        matches!(self, Self::Reset | Self::ResetAndRetain)
    }

    pub fn ends_the_process(self) -> bool {
        matches!(self, Self::Exit | Self::Return)
    }
}

impl Script {
    fn all(transport: Transport) -> Vec<Self> {
        use RingPoint::*;
        let mut all = Vec::new();
        for point in [MappingPoint::Before, MappingPoint::Inside, MappingPoint::After] {
            all.push(Self::Mapping(Origin::Created, point));
            if transport != Transport::Shared {
                all.push(Self::Mapping(Origin::Adopted, point));
            }
        }
        for direction in [Direction::ToGl, Direction::ToCuda, Direction::RoundTrip] {
            for delivery in [Delivery::Fifo, Delivery::Latest] {
                for point in [ProducerHolds, Queued, ConsumerHolds, Between] {
                    all.push(Self::Ring(direction, delivery, point, Thread::Local));
                    all.push(Self::Ring(direction, delivery, point, Thread::Worker));
                }
            }
        }
        all
    }
}

/// Three groups of scripts, each with its number of frames. Together they have every mode, every
/// point and every number.
const SAMPLE: [[(Script, usize); 3]; 3] = {
    use {Delivery::*, Direction::*, MappingPoint::*, RingPoint::*, Script::*, Thread::*};
    [
        [
            (Ring(RoundTrip, Fifo, Between, Local), 8),
            (Ring(ToCuda, Latest, ConsumerHolds, Worker), 2),
            (Mapping(Origin::Created, Inside), 5),
        ],
        [
            (Ring(ToGl, Fifo, ProducerHolds, Local), 3),
            (Ring(RoundTrip, Latest, Queued, Worker), 6),
            (Mapping(Origin::Created, After), 4),
        ],
        [
            (Ring(ToGl, Latest, Queued, Worker), 7),
            (Ring(ToCuda, Fifo, ProducerHolds, Local), 4),
            (Mapping(Origin::Created, Before), 1),
        ],
    ]
};

impl Case {
    pub fn all(transport: Transport) -> Vec<Self> {
        let mut all = Vec::new();
        for ending in Ending::ALL {
            for script in Script::all(transport) {
                all.extend((1..=8).map(|frames| Self { ending, transport, script, frames }));
            }
        }
        all
    }

    /// One group of the sample. Each transport gets another, and that changes with the ending.
    pub fn sample(ending: Ending, transport: Transport) -> [Self; 3] {
        let index = Transport::ALL.iter().position(|&it| it == transport).expect("it is listed");
        let group = SAMPLE[(index + ending as usize) % SAMPLE.len()];
        group.map(|(script, frames)| Self { ending, transport, script, frames })
    }

    pub fn named(name: &str) -> Option<Self> {
        let mut all = Transport::ALL.iter().flat_map(|&transport| Self::all(transport));
        all.find(|case| case.name() == name)
    }

    /// Words with commas between them, such as `Fault,Shared,Created,Inside,3`.
    pub fn name(&self) -> String {
        let script = match self.script {
            Script::Mapping(origin, point) => format!("{origin:?},{point:?}"),
            Script::Ring(direction, delivery, point, thread) => {
                format!("{direction:?},{delivery:?},{point:?},{thread:?}")
            }
        };
        format!("{:?},{:?},{script},{}", self.ending, self.transport, self.frames)
    }

    /// Whether the name has each of these words, which have commas between them.
    pub fn matches(&self, words: &str) -> bool {
        let name = self.name();
        words.split_terminator(',').all(|word| name.split(',').any(|own| own == word))
    }

    /// Whether GL may wait for good after the ending, so that no GL call is safe.
    pub fn may_block_gl(&self) -> bool {
        self.ending == Ending::Fault && self.transport == Transport::Registered
    }

    /// Whether the views that are in hand at the point lead into GL's own storage.
    pub fn maps_directly(&self) -> bool {
        let has_mirrors = matches!(
            self.script,
            Script::Ring(.., Thread::Worker) | Script::Ring(Direction::ToGl, Delivery::Latest, ..)
        );
        self.transport == Transport::Registered && !has_mirrors
    }

    /// Whether the faulting kernel is launched before the frames. Where a hand-over waits for the
    /// GPU, the script would then never reach its point, so the kernel is launched there instead.
    pub fn can_queue_behind_a_fault(&self) -> bool {
        match (self.transport, self.script) {
            (Transport::Staged, _) => false,
            // This one stays early, so that the fault also finds a worker that is waiting.
            (_, Script::Ring(_, _, RingPoint::Between, _)) => true,
            (Transport::Registered, Script::Ring(.., Thread::Worker)) => false,
            _ => true,
        }
    }
}
