// Included by each path inside a namespace of its own. The path first defines Floats; at_most, which gives a bit for
// each lane; and gather.
// clang-format off
#include "math.hpp"
#include "rows.hpp"
#include "draws.hpp"
#include "categorical.hpp"
#include "tokens.hpp"
#include "sparse.hpp"
#include "collapsed.hpp"
// clang-format on

#define PHENOMIX_PATH(name)                                                                          \
  {name,     add_counts,        find_positive, find_within,        gammas, log_gammas,    logistics, \
   allocate, reassign_by_token, reassign,      reassign_given_phi, expect, log_likelihood}
