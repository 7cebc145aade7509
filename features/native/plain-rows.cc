// Nodes' dense rows, from the mapped table of their attributes; plain-rows.ts declares the function.
#include "../../core/native/pool.h"
#include "../../core/native/results.h"
#include "../../storage/native/table-argument.h"
#include "plain-row.h"

namespace graphkin {
namespace {

constexpr size_t kTaskNodes = 8 * Table::kGroup;

PlainColumn ColumnArgument(Arguments&& in) {
  PlainColumn column{in.Size(), in.Size(), 0, in.Flag(), nullptr, 1, nullptr, nullptr};
  if (const auto centre = in.Floats(true); centre.given) {
    Require(centre.length > 0, "expected a centre");
    column.size = centre.length, column.centre = centre.values, column.scale = in.Number();
  } else {
    const auto inputs = in.Doubles();
    column.size = inputs.length, column.inputs = inputs.values, column.outputs = in.Doubles().Exactly(inputs.length);
  }
  return column;
}

napi_value EncodePlainRows(Arguments& in) {
  const Table table = TableArgument(in);
  std::vector<PlainColumn> columns;
  for (Arguments list = in.List(); list.HasMore();) columns.push_back(ColumnArgument(list.List()));
  const auto nodes = in.Indexes(), slots = in.Indexes();
  const size_t start = in.Size(), width = in.Size();
  const auto out = in.Output();
  slots.Exactly(nodes.length);
  Arguments::Below(slots, out.Rows(width));
  for (const PlainColumn& column : columns) Require(start + column.start + column.Width() + column.marks_missing <= width, "a column is out of range");

  std::vector<uint8_t> is_done(nodes.length);
  const auto task = [&](size_t index) {
    try {
      for (size_t first = index * kTaskNodes; first < std::min(nodes.length, (index + 1) * kTaskNodes); first += Table::kGroup) {
        const size_t count = std::min(Table::kGroup, nodes.length - first);
        Record records[Table::kGroup];
        table.FindAll(nodes.values + first, count, {}, records);
        for (size_t at = 0; at < count; at++) {
          float* row = out.values + size_t(slots.values[first + at]) * width;
          std::fill_n(row, width, 0.0f);
          is_done[first + at] = records[at].state == Record::kPresent && EncodePlain(columns, records[at].value, row + start);
        }
      }
    } catch (const Damaged&) {
      // The rest are left to JavaScript, which says what is wrong.
    }
  };
  RunTasks((nodes.length + kTaskNodes - 1) / kTaskNodes, task);
  std::vector<int32_t> left;
  for (size_t at = 0; at < nodes.length; at++) if (!is_done[at]) left.push_back(int32_t(at));
  Results results;
  results.Add(left);
  return results.Finish(in.env());
}

const Exports kExports = {{"encodePlainRows", Guarded<EncodePlainRows>}};

}  // namespace
}  // namespace graphkin
