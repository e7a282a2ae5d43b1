#pragma once

#include "timing.hpp"

#include <exception>

constexpr int FUNCTIONS = 1000;

struct Failure : std::exception {};

extern "C" void throw_through(int frames, bool with_destructors);
extern "C" void throw_from(int function);
