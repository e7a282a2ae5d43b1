// Pools, arenas and separate heaps. Needs C++17, and -lopnew.
#pragma once

#include "allocator.hpp"
#include "arena.hpp"
#include "heap.hpp"
#include "pooled.hpp"
