// Included in every C++ file of a portable build: what glibc_backports.c adds to the headers of 2.28.
#pragma once

extern "C" int gettid() noexcept;
