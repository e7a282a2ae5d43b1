cmake_minimum_required(VERSION 3.16)
project(mistakes NONE)
include(CTest)

foreach(case clean mismatch wrong-size twice overrun bad-read leak keep)
  add_test(NAME ${case} COMMAND ${PROGRAM} ${case})
endforeach()
