#include <algorithm>
#include <array>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/comm_case.hpp>
#include <fusedstep/suite/cases/set_workload.hpp>
#include <fusedstep/suite/cases/update_options.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

constexpr auto comm_ops = std::to_array<Choice<Op>>({{"allreduce", Op::allreduce},
                                                     {"reduce_scatter", Op::reduce_scatter},
                                                     {"all_gather", Op::all_gather},
                                                     {"broadcast", Op::broadcast},
                                                     {"encode", Op::encode},
                                                     {"decode", Op::decode}});

/// Binds `op` so that underscores in its value do not matter, since MPI, NCCL and PyTorch each
/// spell the names differently, as in allreduce and all_reduce.
Field as_comm_op(Op* member) {
  Field field = as_choice(member, comm_ops, "operation");
  field.set = [set_exactly = field.set](const OptionValue& value) {
    const auto without_underscores = [](std::string name) { return std::erase(name, '_'), name; };
    std::string name = std::get<std::string>(value);
    for (const Choice<Op>& op : comm_ops) {
      if (without_underscores(std::string(op.name)) == without_underscores(name)) name = op.name;
    }
    set_exactly(name);
  };
  return field;
}

}  // namespace

OptionTable option_table(CommOptions& options, InId op_in_id) {
  const OptionTable own{{.name = bytes_option_name,
                         .field = as_size(&options.bytes),
                         .help = "Message size",
                         .in_id = InId::always,
                         .always_passed = true},
                        {.name = "op",
                         .field = as_comm_op(&options.op),
                         .help = detail::names_of(comm_ops),
                         .in_id = op_in_id,
                         .always_passed = true},
                        {.name = "dtype",
                         .field = as_data_type(&options.dtype, "dtype"),
                         .help = "The values: f32, f64, bf16 or f16",
                         .aliases = "-d,--datatype"}};
  return join_tables(
      {own, exchange_table(options.exchange), {guard_option(&options.exchange.guard)}});
}

Validated<CommOptions> validate(CommOptions options, const JobFacts& job) {
  const DataType type = options.dtype;
  if (type == DataType::int8)
    bad_input(
        "dtype is int8, but a message is f32, f64, bf16 or f16; to send fewer bits, choose a "
        "codec");
  Case definition;
  definition.worker_source = resolve_workers(options.exchange, job.ranks);
  if (options.bytes < byte_size(type, 1)) {
    bad_input("bytes is {}; a message holds at least one value of {} bytes", options.bytes,
              byte_size(type, 1));
  }
  // The size is rounded down to equal shards of whole values, but each shard has at least one.
  const std::int64_t shards = is_sharded(options.op) ? options.exchange.workers.value() : 1;
  const std::int64_t values = std::max<std::int64_t>(options.bytes / byte_size(type, shards), 1);
  if (values * shards > Model::max_values)
    bad_input("a message of {} bytes is too large for any memory", options.bytes);
  options.bytes = byte_size(type, values * shards);

  const auto message =
      std::make_shared<const Model>(Model{std::vector<ModelTensor>(shards, {"message", {values}})});
  ExchangeConfig exchange = validate_exchange(options.exchange, options.op, *message, job);
  exchange.options.type = type;
  if (exchange.native && !has_native_call(options.op, type, shards, values))
    bad_input("a message of {} bytes has more values than MPI can count", options.bytes);
  set_workload(definition, {.model = message, .exchange = exchange});
  return {std::move(options), std::move(definition)};
}

}  // namespace fusedstep::suite
