# Everything that a build may download, pinned by its SHA-256. It is kept in ONNXTRIM_DOWNLOADS for all builds, and a
# file that is already there is not fetched again.
if(DEFINED ENV{XDG_CACHE_HOME})
  set(user_cache $ENV{XDG_CACHE_HOME})
elseif(DEFINED ENV{HOME})
  set(user_cache $ENV{HOME}/.cache)
else()
  set(user_cache $ENV{LOCALAPPDATA})
endif()
cmake_path(CONVERT ${user_cache}/onnxtrim/downloads TO_CMAKE_PATH_LIST user_downloads)
set(ONNXTRIM_DOWNLOADS ${user_downloads} CACHE PATH "The folder for downloaded sources")

# The tag is that of the repository on GitHub.
macro(pin name version licence repository tag sha256)
  set(pinned_${name}_version ${version})
  set(pinned_${name}_licence ${licence})
  set(pinned_${name}_repository https://github.com/${repository})
  set(pinned_${name}_tag ${tag})
  set(pinned_${name}_sha256 ${sha256})
endmacro()

# The hash is that of dist/dagre.min.js, which the package on npm and the repository both have.
pin(dagre 3.1.1 MIT dagrejs/dagre v3.1.1
  3152d214941a5df3a3d4c079dfa338c3cd7a6c0d4c1b4c3a2fdb6bba6f6facf9)
pin(dlpack 0.6 Apache-2.0 dmlc/dlpack v0.6
  ce7715108623c011aa1e01afb32e218ddbdf66492494d7e718a78ac41010b77a)
pin(fmt 9.1.0 MIT fmtlib/fmt 9.1.0
  5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2)
pin(googletest 1.12.1 BSD-3-Clause google/googletest release-1.12.1
  81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2)
pin(json 3.11.2 MIT nlohmann/json v3.11.2
  d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
# The hash is that of the wheel for Linux on x86-64, which holds the sources for every platform.
pin(onnx 1.24.0 Apache-2.0 onnx/onnx v1.24.0
  da67a0d13099bcaf833890bc173e1a5b69687259188e8f56f7e497e2a2156c78)
# This is the last release that needs no Abseil.
pin(protobuf 3.21.12 BSD-3-Clause protocolbuffers/protobuf v3.21.12
  930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53)
pin(xxhash 0.8.1 BSD-2-Clause Cyan4973/xxHash v0.8.1
  3bb6b7d6f30c591dd65aaaff1c8b7a5b94d81687998ca9400082c739a690436c)

include(FetchContent)

# Unpacks a pinned archive, and sets NAME_SOURCE_DIR.
function(unpack name)
  FetchContent_Declare(${name}
    URL ${pinned_${name}_repository}/archive/refs/tags/${pinned_${name}_tag}.tar.gz
    URL_HASH SHA256=${pinned_${name}_sha256}
    DOWNLOAD_DIR ${ONNXTRIM_DOWNLOADS} DOWNLOAD_NAME ${pinned_${name}_sha256}.tar.gz
    SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()
