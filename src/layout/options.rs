//! What the user asks for, and what the toolchain allows.

/// How much time to spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Effort {
    /// Order blocks and functions, and split off what did not run
    Low,
    /// Also repair the counts, clone paths, and cut hot code into parts
    #[default]
    Normal,
    /// Search longer for clones and for places
    High,
}

impl Effort {
    /// How often a function is cloned and ordered anew.
    pub(super) fn cloning_rounds(self) -> usize {
        [0, 1, 4][self as usize]
    }

    /// How many times 64 epochs are rehearsed.
    pub(super) fn rehearsal_words(self) -> usize {
        [0, 6, 48][self as usize]
    }
}

/// Which steps of the layout are taken.
#[derive(Clone, Debug)]
pub struct Options {
    /// How much time to spend.
    pub effort: Effort,
    /// Whether the hot blocks of a function get a new order.
    pub reorder_blocks: bool,
    /// Whether the blocks that did not run move out of their function.
    pub split_functions: bool,
    /// Whether functions that run together are put together. Otherwise they go by heat alone.
    pub reorder_functions: bool,
    /// Whether paths are cloned.
    pub clone_paths: bool,
    /// Whether the hot code of a function is cut into pieces, to be placed among those of others.
    pub place_pieces: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            effort: Effort::Normal,
            reorder_blocks: true,
            split_functions: true,
            reorder_functions: true,
            clone_paths: true,
            place_pieces: true,
        }
    }
}

/// What the toolchain allows for one function, and what stands for its name.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Whether the linker may be told where to put it.
    pub may_move: bool,
    /// Whether the compiler can be told a block order for it alone.
    pub may_reorder: bool,
    /// Whether its cold blocks may leave it.
    pub may_split: bool,
    /// Whether its other blocks may be in several parts, at no more cost than a longer jump.
    pub may_cut: bool,
    /// Whether its paths may be cloned.
    pub may_clone: bool,
    /// A hash of its name that a rebuild does not change. The lots for what the counts leave open are drawn from it.
    pub key: u64,
}

impl Rules {
    /// What is left of them under `options`.
    pub(super) fn within(self, options: &Options) -> Rules {
        let (may_split, is_thorough) = (self.may_split && options.split_functions, options.effort > Effort::Low);
        Rules {
            may_split,
            may_cut: self.may_cut && may_split && options.place_pieces && is_thorough,
            may_clone: self.may_clone && options.clone_paths && is_thorough,
            ..self
        }
    }
}
