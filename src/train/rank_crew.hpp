// Local work that the ranks interrupt to exchange bytes.
#pragma once

#include "lockstep/comm/communicator.hpp"
#include "lockstep/tasks/crew.hpp"

namespace lockstep {

// As Communicator::agree, for work whose only collective is the crew's exchange. Each stretch of
// work ends in an agreement, and a rank that is done attends the exchanges of those that are not.
// So ranks that fail, or that take different branches, still all return or all throw.
void agree_as_crew(const Communicator& ranks, const std::function<void(Crew&)>& work);

}  // namespace lockstep
