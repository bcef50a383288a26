//! Linux's security-module architecture for any program.
