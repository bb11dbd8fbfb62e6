use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;

use crate::process::Mutex;

enum Entry<V> {
    /// The thread that holds this lock is computing the value.
    Pending(Arc<Mutex<Option<V>>>),
    Ready(V),
}

/// A thread-safe LRU cache of values that are slow to compute.
///
/// Threads that ask for the same key wait while one of them computes the value. Other keys are not blocked.
pub struct Cache<K, V> {
    capacity: NonZeroUsize,
    slots: Mutex<Option<LruCache<K, Entry<V>>>>,
}

impl<K: Hash + Eq + Clone, V: Clone> Cache<K, V> {
    /// An empty cache that keeps the `capacity` most recently used values.
    pub fn new(capacity: usize) -> Self {
        let capacity = NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN);
        Self { capacity, slots: Mutex::default() }
    }

    /// Returns the value for `key`, calling `make` if it is not cached. Errors are not cached.
    pub fn get_or_make<E>(&self, key: &K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let (slot, evicted) = {
            let mut slots = self.slots.lock();
            let slots = slots.get_or_insert_with(|| LruCache::sparse(self.capacity));
            match slots.get(key) {
                Some(Entry::Ready(value)) => return Ok(value.clone()),
                Some(Entry::Pending(slot)) => (slot.clone(), None),
                None => {
                    let slot = Arc::<Mutex<_>>::default();
                    (slot.clone(), slots.push(key.clone(), Entry::Pending(slot)))
                }
            }
        };
        // Unloading a kernel may wait for the device, so it happens outside the lock.
        drop(evicted);
        let value = match &mut *slot.lock() {
            Some(value) => value.clone(),
            empty => empty.insert(make()?).clone(),
        };
        if let Some(entry) = self.slots.lock().as_mut().and_then(|slots| slots.peek_mut(key))
            && matches!(entry, Entry::Pending(pending) if Arc::ptr_eq(pending, &slot))
        {
            *entry = Entry::Ready(value.clone());
        }
        Ok(value)
    }

    /// Whether the value for `key` has been computed, and is still kept.
    pub fn contains(&self, key: &K) -> bool {
        matches!(
            self.slots.lock().as_ref().and_then(|slots| slots.peek(key)),
            Some(Entry::Ready(_))
        )
    }

    /// Removes every value.
    pub fn clear(&self) {
        let removed = self.slots.lock().take();
        drop(removed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(cache: &Cache<u8, u8>, key: u8, made: u8) -> u8 {
        cache.get_or_make(&key, || Ok::<_, ()>(made)).unwrap()
    }

    #[test]
    fn keeps_the_most_recently_used() {
        let cache = Cache::new(2);
        assert_eq!([get(&cache, 1, 10), get(&cache, 2, 20), get(&cache, 1, 0)], [10, 20, 10]);
        get(&cache, 3, 30);
        assert_eq!([get(&cache, 1, 0), get(&cache, 2, 0)], [10, 0]);
    }

    #[test]
    fn tries_again_after_a_failure() {
        let cache = Cache::new(2);
        assert_eq!(cache.get_or_make(&1, || Err("no")), Err("no"));
        assert_eq!(get(&cache, 1, 10), 10);
    }
}
