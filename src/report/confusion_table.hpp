// A classifier's confusion matrix on a report page.
#pragma once

#include "html.hpp"
#include "lockstep/base/files.hpp"

namespace lockstep {

// The file is {"labels": [...], "counts": [[...]]}, with a row for each true class. Many classes
// give a list of the commonest mistakes, and a damaged file a sentence that says so.
Html confusion_table(const fs::path& file);

}  // namespace lockstep
