//! Per-object state: one allocation that holds a value for each module that asked.
//!
//! Each layout has a number that no other in the process will have. A key carries the number and an
//! offset, an allocation carries the number, and a layout only ever gains fields before its first
//! allocation. So when the numbers match, a live value of the key's type is at the key's offset.

#![allow(unsafe_code)]

use alloc::alloc::{Layout, alloc, dealloc};
use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{TypeId, type_name};
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};
use core::{fmt, mem};

use crate::error::{BoxError, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct LayoutId(usize);

impl LayoutId {
    /// No key has this.
    const EMPTY: Self = Self(0);

    fn unique() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        // A plug-in has its own counter. Starting each from a hash of its address keeps them apart.
        let start = (&raw const NEXT)
            .addr()
            .wrapping_mul(0x9e37_79b9_7f4a_7c15_u64 as usize);
        let count = NEXT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| n.checked_add(1));
        match Self(start.wrapping_add(count.expect("every blob layout number has been used"))) {
            Self::EMPTY => Self::unique(),
            id => id,
        }
    }
}

/// The start of every allocation.
struct Header {
    id: LayoutId,
    /// Kept so that blobs can outlive their stack. `None` only in [`EMPTY`].
    blueprint: Option<Arc<Blueprint>>,
}

static EMPTY: Header = Header {
    id: LayoutId::EMPTY,
    blueprint: None,
};

/// Builds a field's value and writes it to the pointer, which must be valid for its type.
type Build = Box<dyn Fn(NonNull<u8>) -> Result<(), BoxError> + Send + Sync>;

struct Field {
    module: String,
    offset: usize,
    build: Build,
    drop: unsafe fn(NonNull<u8>),
}

/// The fields on one type of host object.
struct Blueprint {
    object: TypeId,
    id: LayoutId,
    memory: Layout,
    fields: Vec<Field>,
}

/// A stack's layouts while modules can still add to them.
#[derive(Default)]
pub(crate) struct Layouts(Vec<Blueprint>);

impl Layouts {
    pub(crate) fn reserve<O: 'static, T: Send + Sync + 'static>(
        &mut self,
        module: String,
        make: impl Fn() -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Key<O, T> {
        let blueprint = self.for_object(TypeId::of::<O>());
        let extended = blueprint.memory.extend(Layout::new::<T>());
        let (memory, offset) = extended.expect("blobs larger than the address space");
        blueprint.memory = memory;
        blueprint.fields.push(Field {
            module,
            offset,
            // SAFETY: `Blueprint::build` passes `offset` into an allocation of `memory`, which has
            // aligned room for a `T` there.
            build: Box::new(move |at| make().map(|value| unsafe { at.cast().write(value) })),
            // SAFETY: `Allocation` passes the same place, once, and only after `build` succeeded.
            drop: |at| unsafe { at.cast::<T>().drop_in_place() },
        });
        Key {
            id: blueprint.id,
            offset,
            types: PhantomData,
        }
    }

    fn for_object(&mut self, object: TypeId) -> &mut Blueprint {
        let found = self.0.iter().position(|layout| layout.object == object);
        let index = found.unwrap_or_else(|| {
            self.0.push(Blueprint {
                object,
                id: LayoutId::unique(),
                memory: Layout::new::<Header>(),
                fields: Vec::new(),
            });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    pub(crate) fn freeze(self) -> Blueprints {
        Blueprints(self.0.into_iter().map(Arc::new).collect())
    }
}

/// A stack's finished layouts, which joined stacks share.
#[derive(Clone)]
pub(crate) struct Blueprints(Box<[Arc<Blueprint>]>);

impl Blueprints {
    pub(crate) fn build<O: 'static>(&self) -> Result<Blobs<O>, Error> {
        let object = TypeId::of::<O>();
        let Some(blueprint) = self.0.iter().find(|layout| layout.object == object) else {
            return Ok(Blobs::empty());
        };
        Ok(Blobs {
            header: blueprint.build()?,
            object: PhantomData,
        })
    }
}

impl Blueprint {
    fn build(self: &Arc<Self>) -> Result<NonNull<Header>, Error> {
        // SAFETY: the layout starts with a header, so its size is not zero.
        let base = NonNull::new(unsafe { alloc(self.memory) }).ok_or(Error::OutOfMemory)?;
        let mut allocation = Allocation {
            base,
            memory: self.memory,
            live: &[],
        };
        for (index, field) in self.fields.iter().enumerate() {
            // SAFETY: `reserve` took the offset from this layout, so it is in bounds.
            (field.build)(unsafe { base.add(field.offset) }).map_err(|cause| Error::Blob {
                module: field.module.clone(),
                cause,
            })?;
            allocation.live = &self.fields[..=index];
        }
        mem::forget(allocation);

        let header = base.cast::<Header>();
        let (id, blueprint) = (self.id, Some(Arc::clone(self)));
        // SAFETY: the layout starts with a header.
        unsafe { header.write(Header { id, blueprint }) };
        Ok(header)
    }
}

/// Owns memory in which exactly the `live` fields hold values.
struct Allocation<'a> {
    base: NonNull<u8>,
    memory: Layout,
    live: &'a [Field],
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        let Some((last, earlier)) = self.live.split_last() else {
            // SAFETY: `base` came from `alloc(memory)`, and only the innermost guard gets here.
            return unsafe { dealloc(self.base.as_ptr(), self.memory) };
        };
        // A guard, so that the rest is dropped even if this field's drop panics.
        let _rest = Allocation {
            live: earlier,
            ..*self
        };
        // SAFETY: the field is live, and `_rest` does not include it.
        unsafe { (last.drop)(self.base.add(last.offset)) };
    }
}

/// Every module's state for one host object of type `O`.
///
/// The host keeps one in each object, made by [`Stack::blobs`](crate::Stack::blobs). It is one
/// pointer, to one allocation, or to none if no module asked for state on `O`. Dropping it drops
/// each module's state, last module first. It may outlive its stack.
pub struct Blobs<O> {
    header: NonNull<Header>,
    object: PhantomData<fn() -> O>,
}

// SAFETY: `Blobs` owns its values, and `reserve` takes only types that are `Send + Sync`.
unsafe impl<O> Send for Blobs<O> {}
// SAFETY: as for `Send`.
unsafe impl<O> Sync for Blobs<O> {}

impl<O> Blobs<O> {
    /// Blobs with no module's state, which no key opens.
    pub const fn empty() -> Self {
        Self {
            header: NonNull::from_ref(&EMPTY),
            object: PhantomData,
        }
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: it is `EMPTY`, or was written by `Blueprint::build` and is owned by `self`.
        unsafe { self.header.as_ref() }
    }
}

impl<O> Drop for Blobs<O> {
    fn drop(&mut self) {
        if self.header().id == LayoutId::EMPTY {
            return;
        }
        // SAFETY: the header is not `EMPTY`, so `self` owns it, and nothing reads it after this.
        if let Some(blueprint) = unsafe { self.header.read() }.blueprint {
            drop(Allocation {
                base: self.header.cast(),
                memory: blueprint.memory,
                live: &blueprint.fields,
            });
        }
    }
}

impl<O> fmt::Debug for Blobs<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.header().blueprint.iter().flat_map(|b| &b.fields);
        let modules: Vec<_> = fields.map(|field| &field.module).collect();
        f.debug_tuple("Blobs").field(&modules).finish()
    }
}

/// Opens one module's `T` in the [`Blobs`] of an `O`. Made by [`Init::blob`](crate::Init::blob).
///
/// A key works only on blobs from the stack that it was made for, or one
/// [joined](crate::Builder::and) with it.
pub struct Key<O, T> {
    id: LayoutId,
    offset: usize,
    /// Invariant in `T`, which `get_mut` lets a caller write.
    types: PhantomData<fn(O, T) -> T>,
}

impl<O, T> Key<O, T> {
    /// This module's state.
    ///
    /// # Panics
    ///
    /// If `blobs` is empty or from another stack.
    #[inline]
    #[track_caller]
    pub fn get<'a>(&self, blobs: &'a Blobs<O>) -> &'a T {
        match self.try_get(blobs) {
            Some(state) => state,
            None => foreign_blobs(type_name::<O>()),
        }
    }

    /// This module's state, or `None` if `blobs` is empty or from another stack.
    #[inline]
    pub fn try_get<'a>(&self, blobs: &'a Blobs<O>) -> Option<&'a T> {
        // SAFETY: the value lives as long as `blobs`, and changing it needs `&mut Blobs`.
        self.locate(blobs).map(|state| unsafe { state.as_ref() })
    }

    /// This module's state, to change.
    ///
    /// # Panics
    ///
    /// If `blobs` is empty or from another stack.
    #[inline]
    #[track_caller]
    pub fn get_mut<'a>(&self, blobs: &'a mut Blobs<O>) -> &'a mut T {
        match self.locate(blobs) {
            // SAFETY: the value lives as long as `blobs`, which is borrowed exclusively.
            Some(mut state) => unsafe { state.as_mut() },
            None => foreign_blobs(type_name::<O>()),
        }
    }

    #[inline]
    fn locate(&self, blobs: &Blobs<O>) -> Option<NonNull<T>> {
        // SAFETY: equal numbers mean the same layout, so the offset is in bounds.
        (blobs.header().id == self.id).then(|| unsafe { blobs.header.byte_add(self.offset).cast() })
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn foreign_blobs(object: &str) -> ! {
    panic!(
        "the blobs of this `{object}` were not made by the stack that this module runs in; \
         hook sets share blobs only if their builders are joined with `and`"
    )
}

impl<O, T> Clone for Key<O, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O, T> Copy for Key<O, T> {}

impl<O, T> fmt::Debug for Key<O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key<{}, {}>", type_name::<O>(), type_name::<T>())
    }
}
