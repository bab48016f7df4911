//! The things that take time.

/// Resources work side by side, so the busiest hides much of the others' time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Arithmetic,
    Ports,
    Latency,
    Memory,
    /// Nothing hides it.
    Alone,
}

macro_rules! terms {
    ($($variant:ident $name:literal $resource:ident $nanoseconds:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Term { $($variant),* }

        impl Term {
            pub const ALL: &[Term] = &[$(Term::$variant),*];

            /// Stored coefficients know a term by this name, so a new meaning needs a new name.
            pub fn name(self) -> &'static str {
                match self { $(Term::$variant => $name),* }
            }

            pub fn resource(self) -> Resource {
                match self { $(Term::$variant => Resource::$resource),* }
            }

            /// The seconds of one, before any measurement.
            pub fn first_guess(self) -> f64 {
                1e-9 * match self { $(Term::$variant => $nanoseconds),* }
            }
        }
    };
}

terms! {
    Iterations "iterations" Arithmetic 0.2,
    Operations "operations" Arithmetic 0.15,
    VectorWidth "vector width" Arithmetic 0.1,
    Divisions "divisions" Arithmetic 1.5,
    Shuffles "shuffles" Arithmetic 0.4,
    Loads "loads" Ports 0.15,
    IndirectAccesses "indirect accesses" Ports 0.5,
    Stores "stores" Ports 0.3,
    UnalignedLoads "unaligned loads" Ports 0.25,
    UnalignedStores "unaligned stores" Ports 0.5,
    LaneLoads "loads lane by lane" Ports 0.4,
    LaneStores "stores lane by lane" Ports 0.6,
    RecordLoads "loads of records" Ports 0.5,
    RecordStores "stores of records" Ports 0.9,
    MaskedAccesses "masked accesses" Ports 0.3,
    Gathers "gathers" Ports 1.0,
    Prefetches "prefetches" Ports 0.25,
    Spills "spills" Ports 0.3,
    AddressSpills "spilled addresses" Ports 0.15,
    Rewrites "sums in memory" Ports 0.3,
    Chains "latency chains" Latency 0.35,
    Reloads "reloads of fresh stores" Latency 2.0,
    MaskedUpdates "masked updates" Latency 3.0,
    SecondLevelLines "level 2 traffic" Memory 1.0,
    ThirdLevelLines "level 3 traffic" Memory 3.0,
    MemoryLines "memory traffic" Memory 3.0,
    ColdRows "rows from memory" Memory 15.0,
    PrefetchedRows "prefetched rows" Memory 5.0,
    WrittenLines "write-backs" Memory 1.5,
    NearRows "rows from level 2" Memory 0.5,
    FarRows "rows from afar" Memory 5.0,
    PageSwitches "page switches" Memory 0.5,
    PageWalks "page walks" Memory 5.0,
    CrowdedStreams "too many streams" Memory 1.0,
    InterleavedRows "interleaved rows" Alone 100.0,
    LateRecords "records from memory" Alone 4.0,
    Calls "calls" Alone 10.0,
    ShortCalls "short calls" Alone 2.0,
    WrappedSubscripts "wrapped subscripts" Alone 1.0,
    ScalarChoices "choices one by one" Alone 0.3,
    HostLoopStarts "the host's loop starts" Alone 0.5,
    HostAddresses "the host's addresses" Alone 0.1,
    VectorCalls "vector calls" Alone 8.0,
    RepeatedBins "repeated bins" Alone 0.8,
    Branches "branches on data" Alone 0.5,
    LoopStarts "loop starts" Alone 0.7,
    GroupedLoopStarts "starts of grouped loops" Alone 1.5,
    Addresses "addresses" Alone 0.2,
    Edges "ragged edges" Alone 0.2,
    SkewedEdges "skewed edges" Alone 0.2,
    SkewedBodies "skewed loops" Alone 0.05,
    UnevenBodies "statements under bounds" Alone 0.3,
    LongBodies "long bodies" Alone 0.1,
    Folds "folds of lanes" Alone 4.0,
    Packing "packing" Alone 1.0,
    Transposing "transposing" Alone 0.5,
    Scratch "scratch pages" Alone 100.0,
    Guard "the guard" Alone 30.0,
    CompiledGuard "the object's guard" Alone 20.0,
    OrderedRows "rows in order" Alone 3.0,
    InspectedRows "inspected rows" Alone 60.0,
    VectorScans "indices scanned in vectors" Alone 0.3,
    ScannedIndices "scanned indices" Alone 1.0,
    TaskLoops "threaded loops" Alone 30.0,
    Launches "thread launches" Alone 1500.0,
    MovedLines "traffic between cores" Alone 2.0,
    Waits "wavefront steps" Alone 50.0,
}

impl Term {
    pub const COUNT: usize = Term::ALL.len();
}
