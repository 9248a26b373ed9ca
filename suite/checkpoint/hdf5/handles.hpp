#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <hdf5.h>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint::h5 {

/// Reports an HDF5 call that failed, with HDF5's own description.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an `Error` with the innermost message of HDF5's error stack.
[[noreturn]] void fail();

template <class Status>
Status checked(Status status) {
  if (status < 0) fail();
  return status;
}

/// Keeps HDF5 from printing errors while it lives, and then restores the caller's own handler.
class SilencedErrors {
 public:
  SilencedErrors() {
    H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ~SilencedErrors() { H5Eset_auto2(H5E_DEFAULT, handler_, data_); }
  SilencedErrors(const SilencedErrors&) = delete;
  SilencedErrors& operator=(const SilencedErrors&) = delete;

 private:
  H5E_auto2_t handler_ = nullptr;
  void* data_ = nullptr;
};

/// Owns an HDF5 identifier of any kind.
class Id {
 public:
  Id() = default;
  explicit Id(hid_t id) : id_(checked(id)) {}
  Id(Id&& other) noexcept : id_(other.release()) {}
  Id& operator=(Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_ = -1;
};

/// Returns the HDF5 type that is used both in memory and in the file, so no value is converted.
Id type_of(StateType element);

/// Returns the property list with which all files are opened.
Id file_access();

/// Reads the header of an open file.
Header read_header(hid_t file);

}  // namespace fusedstep::checkpoint::h5
