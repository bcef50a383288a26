//! SELinux on real policies.
