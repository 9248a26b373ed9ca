#include <algorithm>
#include <sstream>
#include <tuple>

#include <fusedstep/comm/run/residual_store.hpp>
#include <fusedstep/kernels/codec/rescale.hpp>
#include <fusedstep/kernels/core/counters.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

/// Refuses saved settings that differ from the present ones, and names the first such line.
void require_same_settings(const std::string& saved, const std::string& now) {
  std::istringstream saved_lines(saved);
  std::istringstream lines(now);
  for (std::string line, saved_line; std::getline(lines, line);) {
    if (!std::getline(saved_lines, saved_line) || saved_line != line) {
      refuse("the residuals were saved with \"", saved_line, "\", but this has \"", line, '"');
    }
  }
}

template <class Part>
auto start_of(const Part& part) {
  return std::tuple(part.sender, part.tensor, part.offset);
}

/// Returns the parts of all that was saved, sorted by their starts. It refuses parts that overlap.
std::vector<const ResidualPart*> sorted_parts(std::span<const Residuals> saved,
                                              std::int64_t value_bytes) {
  std::vector<const ResidualPart*> parts;
  for (const Residuals& one : saved) {
    for (const ResidualPart& part : one.parts) {
      if (part.offset < 0 || part.bytes.empty() || part.bytes.size() % value_bytes != 0) {
        refuse("the saved residuals of tensor ", part.tensor, " are not whole values");
      }
      parts.push_back(&part);
    }
  }
  std::ranges::sort(parts, {}, [](const ResidualPart* part) { return start_of(*part); });
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const ResidualPart& before = *parts[i - 1];
    if (before.sender == parts[i]->sender && before.tensor == parts[i]->tensor &&
        parts[i]->offset - before.offset < std::ssize(before.bytes) / value_bytes) {
      refuse("residuals of tensor ", before.tensor, " were given twice");
    }
  }
  return parts;
}

}  // namespace

ResidualStore::ResidualStore(const Executor& executor, const ExchangePlan& plan)
    : executor_(executor),
      plan_(plan),
      sender_values_(plan.routes().senders().count),
      skipped_calls_(executor, "fusedstep::skipped_calls", sizeof(std::uint64_t)) {
  const ExchangeSpec& spec = plan.spec();
  if (!spec.options.residuals || !find_codec(spec.options.codec).lossy) return;
  const std::int64_t value_bytes = plan.layout().value_bytes();
  for (int local = 0; local < std::ssize(sender_values_); ++local) {
    sender_values_[local] = plan.topology().grouped()
                                ? count_values(plan.routes().senders().first + local)
                                : plan.layout().extent(plan.layout().all()).value;
    stride_ = std::max(stride_, sender_values_[local] * value_bytes);
  }
  senders_ = Buffer(executor, "fusedstep::worker_residuals", std::ssize(sender_values_) * stride_);
  if (spec.operation == Operation::all_reduce || spec.operation == Operation::all_gather) {
    owner_ = Buffer(executor, "fusedstep::owner_residual",
                    count_values(ResidualPart::owner) * value_bytes);
  }
}

RankRange ResidualStore::owners_for(int sender) const {
  return sender == ResidualPart::owner ? plan_.routes().summed()
                                       : plan_.routes().served_owners(sender);
}

std::int64_t ResidualStore::count_values(int sender) const {
  std::int64_t values = 0;
  plan_.each_bucket(
      [&](const Bucket& bucket) { values += bucket.extent(owners_for(sender)).value; });
  return values;
}

Tensor ResidualStore::of_sender(int local) const {
  return {senders_.as<std::byte>() + local * stride_, plan_.layout().type(), sender_values_[local]};
}

Tensor ResidualStore::of_owner() const {
  return {owner_.as<void>(), plan_.layout().type(), owner_.bytes() / plan_.layout().value_bytes()};
}

std::vector<ResidualStore::Segment> ResidualStore::segments() const {
  const Layout& layout = plan_.layout();
  const std::int64_t value_bytes = layout.value_bytes();
  std::vector<Segment> all;
  // This appends a segment, or extends the last one if the new one continues it.
  const auto add = [&](const Segment& next) {
    const bool follows_on =
        !all.empty() && all.back().data + all.back().bytes == next.data &&
        start_of(next) == std::tuple(all.back().sender, all.back().tensor,
                                     all.back().offset + all.back().bytes / value_bytes);
    if (follows_on) {
      all.back().bytes += next.bytes;
    } else {
      all.push_back(next);
    }
  };

  // This follows one residual through the buckets, in the order in which a call encodes them.
  const auto walk = [&](int sender, const Tensor& residual) {
    auto* next = static_cast<std::byte*>(residual.data());
    const auto add_run = [&](PieceRange pieces, LayoutOffset /*start*/) {
      for (std::int64_t piece = pieces.begin, end = 0; piece < pieces.end; piece = end) {
        const std::size_t index = layout.row_of(piece);
        const LayoutRow& row = layout.rows()[index];
        end = std::min(pieces.end, layout.rows()[index + 1].first_piece);
        const std::int64_t offset = (piece - row.first_piece) * row.piece_length();
        const std::int64_t padded = layout.extent({piece, end}).value;
        if (row.codec != 0)
          add({.sender = sender,
               .tensor = row.tensor,
               .offset = offset,
               .bytes = std::min(padded, row.size - offset) * value_bytes,
               .data = next});
        next += padded * value_bytes;
      }
    };
    if (residual.size() > 0)
      plan_.each_bucket(
          [&](const Bucket& bucket) { bucket.each_run(owners_for(sender), add_run); });
  };
  for (int local = 0; local < std::ssize(sender_values_); ++local)
    walk(plan_.routes().senders().first + local, of_sender(local));
  walk(ResidualPart::owner, of_owner());
  return all;
}

std::vector<ResidualStore::Segment> ResidualStore::segments_by_parameter() const {
  std::vector<Segment> all = segments();
  for (Segment& segment : all) {
    const ParameterInfo& parameter = plan_.spec().parameters[segment.tensor];
    segment.tensor = parameter.index;
    segment.offset += parameter.offset;
  }
  return all;
}

std::vector<LiveResiduals> ResidualStore::list() const {
  const Layout& layout = plan_.layout();
  std::vector<LiveResiduals> all;
  for (const Segment& segment : segments()) {
    all.push_back({segment.sender, segment.tensor, segment.offset,
                   Tensor(segment.data, layout.type(), segment.bytes / layout.value_bytes())});
  }
  return all;
}

Residuals ResidualStore::save() const {
  Residuals saved{residual_settings(plan_.spec()), calls()};
  for (const Segment& segment : segments_by_parameter()) {
    saved.parts.push_back(
        {segment.sender, segment.tensor, segment.offset, std::vector<std::byte>(segment.bytes)});
    executor_.download(saved.parts.back().bytes.data(), segment.data, segment.bytes);
  }
  return saved;
}

void ResidualStore::load(std::span<const Residuals> saved) {
  if (saved.empty()) refuse("there are no residuals to load");
  const std::string settings = residual_settings(plan_.spec());
  for (const Residuals& one : saved) {
    require_same_settings(one.settings, settings);
    if (one.calls != saved[0].calls) {
      refuse("some residuals were saved after ", saved[0].calls, " calls, and some after ",
             one.calls);
    }
  }
  const std::int64_t value_bytes = plan_.layout().value_bytes();
  const std::vector<const ResidualPart*> parts = sorted_parts(saved, value_bytes);

  // All copies are listed before the first is made, so that a missing part changes nothing. A
  // segment may need several saved parts, since it may have been divided among other ranks.
  std::vector<std::pair<std::byte*, std::span<const std::byte>>> copies;
  for (Segment wanted : segments_by_parameter()) {
    while (wanted.bytes > 0) {
      const auto after = std::ranges::upper_bound(
          parts, start_of(wanted), {}, [](const ResidualPart* part) { return start_of(*part); });
      const ResidualPart* part = after == parts.begin() ? nullptr : after[-1];
      if (part == nullptr || part->sender != wanted.sender || part->tensor != wanted.tensor ||
          (wanted.offset - part->offset) * value_bytes >= std::ssize(part->bytes)) {
        refuse(wanted.sender == ResidualPart::owner
                   ? "the second residual"
                   : concat("the residual of sender ", wanted.sender),
               " for tensor ", wanted.tensor, ", value ", wanted.offset,
               ", is missing; give what all ranks saved");
      }
      const auto rest =
          std::span(part->bytes).subspan((wanted.offset - part->offset) * value_bytes);
      const std::int64_t bytes = std::min(wanted.bytes, std::ssize(rest));
      copies.emplace_back(wanted.data, rest.first(bytes));
      wanted.offset += bytes / value_bytes;
      wanted.bytes -= bytes;
      wanted.data += bytes;
    }
  }
  for (const auto& [to, from] : copies) executor_.upload(to, from.data(), from.size());
  // A file may hold values that are not finite, which no residual keeps.
  for (const Tensor& values : flat()) copy_residuals(executor_, values, values.data());
  set_calls(saved[0].calls);
}

std::uint64_t ResidualStore::calls() const {
  std::uint64_t skipped = 0;
  executor_.download(&skipped, skipped_calls(), sizeof(skipped));
  return counted_calls_ - skipped;
}

void ResidualStore::set_calls(std::uint64_t calls) {
  const std::uint64_t skipped = counted_calls_ - calls;
  executor_.upload(skipped_calls(), &skipped, sizeof(skipped));
  has_backup_ = are_rounding_errors_ = false;  // Whoever sets this has loaded the residuals.
}

void ResidualStore::count_call(bool is_captured) {
  was_captured_ = was_captured_ || is_captured;
  if (was_captured_) {
    change_counters(executor_, {.changes = {{.counter = skipped_calls(), .amount = -1}}});
  } else {
    ++counted_calls_;
  }
}

void ResidualStore::uncount_call(const OverflowFlag& skipped) {
  change_counters(executor_,
                  {.changes = {{.counter = skipped_calls(), .amount = 1}}, .unless = skipped});
}

void ResidualStore::rescale(const ScaleFactor& factor) {
  const double known = executor_.on_host() ? value_of(factor) : factor.constant;
  const bool in_range = known >= 1e-30 && known <= 1e30;
  if (!in_range) refuse("the residuals' factor is ", known, "; it must be from 1e-30 to 1e30");
  for (const Tensor& values : flat())
    detail::rescale(executor_, values, factor, ArrayKind::residuals);
  has_backup_ = false;
  are_rounding_errors_ = are_rounding_errors_ && executor_.on_host() && known <= 1;
}

std::array<Tensor, 2> ResidualStore::flat() const {
  const Layout& layout = plan_.layout();
  return {Tensor(senders_.as<void>(), layout.type(), senders_.bytes() / layout.value_bytes()),
          of_owner()};
}

void ResidualStore::reserve_backup() {
  for (std::size_t i = 0; i < backup_.size(); ++i) {
    if (const std::int64_t bytes = flat()[i].bytes(); backup_[i] == nullptr && bytes > 0)
      backup_[i] = allocate(executor_, "fusedstep::residual_backup", bytes);
  }
}

void ResidualStore::back_up() {
  for (std::size_t i = 0; i < backup_.size(); ++i)
    copy_residuals(executor_, flat()[i], backup_[i].get());
  has_backup_ = true;
}

void ResidualStore::restore(const OverflowFlag& only_if) {
  for (std::size_t i = 0; i < backup_.size(); ++i) {
    const Tensor live = flat()[i];
    copy_residuals(executor_, {static_cast<void*>(backup_[i].get()), live.type(), live.size()},
                   live.data(), only_if);
  }
  are_rounding_errors_ = false;
}

}  // namespace fusedstep::detail
