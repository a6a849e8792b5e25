// Included in every C++ file of a portable build, for what glibc_backports.c adds.
#pragma once

extern "C" int gettid() noexcept;
