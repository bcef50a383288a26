//! The flags that let the BPF loader accept more, for `lsm bpf check` and `lsm mount`.

use lsm_modules::bpf::Loader;

/// Declares the flags as a struct, with a prefix on their names and perhaps a flag that they need.
macro_rules! loader_flags {
    ($name:ident, $prefix:literal $(, requires $other:literal)?) => {
        #[derive(clap::Args)]
        #[group(multiple = true $(, requires = $other)?)]
        pub struct $name {
            /// Leave out programs of other types, such as tracepoints, and optional ones
            #[arg(long = concat!($prefix, "skip-other-programs"))]
            skip_other_programs: bool,
            /// Accept a program whose result may depend on a made-up address
            #[arg(long = concat!($prefix, "allow-addresses"))]
            allow_addresses: bool,
            /// Accept a program that reads a struct by positions that nothing checks
            #[arg(long = concat!($prefix, "allow-fixed-offsets"))]
            allow_fixed_offsets: bool,
            /// Accept a program whose result may depend on bits that only Linux sets
            #[arg(long = concat!($prefix, "allow-missing-bits"))]
            allow_missing_bits: bool,
            /// Give the object an empty copy of its own of each map that it pins
            #[arg(long = concat!($prefix, "allow-private-maps"))]
            allow_private_maps: bool,
        }

        impl $name {
            pub fn loader(&self) -> Loader {
                let mut loader = Loader::new();
                if self.skip_other_programs {
                    loader = loader.skip_other_programs();
                }
                if self.allow_addresses {
                    loader = loader.allow_addresses();
                }
                if self.allow_fixed_offsets {
                    loader = loader.allow_fixed_offsets();
                }
                if self.allow_missing_bits {
                    loader = loader.allow_missing_bits();
                }
                if self.allow_private_maps {
                    loader = loader.allow_private_maps();
                }
                loader
            }
        }
    };
}

loader_flags!(CheckFlags, "");
#[cfg(feature = "mount")]
loader_flags!(MountFlags, "bpf-", requires "bpf");
