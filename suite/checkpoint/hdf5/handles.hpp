#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <hdf5.h>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint::h5 {

/// What HDF5 says of a call that failed.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void fail();

template <class Status>
Status checked(Status status) {
  if (status < 0) fail();
  return status;
}

/// Keeps HDF5 from printing, and then gives the caller's own handler back.
class Quiet {
 public:
  Quiet() {
    H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ~Quiet() { H5Eset_auto2(H5E_DEFAULT, handler_, data_); }
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;

 private:
  H5E_auto2_t handler_ = nullptr;
  void* data_ = nullptr;
};

/// Owns an identifier of any kind.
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

/// The same in memory and in the file, so that no value is ever converted.
Id type_of(Element element);

/// Properties for opening a file.
Id file_access();

/// Takes a file that is open.
Header read_header(hid_t file);

}  // namespace fusedstep::checkpoint::h5
