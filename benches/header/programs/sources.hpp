// Where a workload's objects come from. Each source has a base class for single objects, an
// allocator for containers, a scope for one request, and a place for a structure kept apart.
#pragma once

#include <boost/pool/pool.hpp>
#include <boost/pool/pool_alloc.hpp>
#include <memory>
#include <memory_resource>
#include <opnew/opnew.hpp>

// Whichever allocator is preloaded.
struct Global {
  template <class T> struct Base {};
  template <class T> using Allocator = std::allocator<T>;
  struct Scope {
    void* allocate(std::size_t size, std::size_t) { return ::operator new(size); }
    void deallocate(void* block, std::size_t size, std::size_t) { ::operator delete(block, size); }
    void end_request() {}
  };
  using Apart = Scope;
};

struct Header {
  template <class T> using Base = opnew::pooled<T>;
  template <class T> using Allocator = opnew::allocator<T>;
  struct Scope {
    void* allocate(std::size_t size, std::size_t align) { return arena.allocate(size, align); }
    void deallocate(void*, std::size_t, std::size_t) {}
    void end_request() { arena.reset(); }
    opnew::arena arena;
  };
  using Apart = opnew::heap;
};

// The pools that take no lock, and so are the fastest of their kind. opnew's need no such promise.
struct Pmr {
  static inline std::pmr::unsynchronized_pool_resource pool;
  template <class T> struct Base {
    static void* operator new(std::size_t size) { return pool.allocate(size); }
    static void operator delete(void* block, std::size_t size) { pool.deallocate(block, size); }
  };
  template <class T> struct Allocator : std::pmr::polymorphic_allocator<T> {
    Allocator() : std::pmr::polymorphic_allocator<T>(&pool) {}
    template <class U> Allocator(const Allocator<U>&) : Allocator() {}
    template <class U> struct rebind {
      using other = Allocator<U>;
    };
  };
  struct Scope {
    void* allocate(std::size_t size, std::size_t align) { return arena.allocate(size, align); }
    void deallocate(void*, std::size_t, std::size_t) {}
    void end_request() { arena.release(); }
    alignas(16) char buffer[64 << 10];
    std::pmr::monotonic_buffer_resource arena{buffer, sizeof buffer};
  };
  using Apart = std::pmr::unsynchronized_pool_resource;
};

struct BoostPool {
  template <class T>
  using Allocator = boost::fast_pool_allocator<T, boost::default_user_allocator_new_delete, boost::details::pool::null_mutex>;
  template <class T> struct Base {
    static void* operator new(std::size_t) { return Allocator<T>::allocate(); }
    static void operator delete(void* block) { Allocator<T>::deallocate(static_cast<T*>(block)); }
  };
  struct Scope {
    boost::pool<>& pool(std::size_t size) { return size <= 32 ? small : large; }
    void* allocate(std::size_t size, std::size_t) { return pool(size).malloc(); }
    void deallocate(void* block, std::size_t size, std::size_t) { pool(size).free(block); }
    void end_request() {}
    boost::pool<> small{32}, large{128};
  };
  using Apart = Scope;
};
