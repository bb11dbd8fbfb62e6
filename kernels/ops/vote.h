// A vote among teams, for a rare branch that contains reductions. All teams that share barriers or shuffles must take
// such a branch together. The vote uses one int of local memory, which follows the teams' scratch.
#pragma once
#include "common/reduce.h"

#define VOTE_FLAG(team) ((LOCAL int*)((team).scratch + GROUP_SIZE))

INLINE bool is_within_subgroup(Team team) { return team.size * team.stride <= SUBGROUP_WIDTH; }
INLINE bool is_independent(Team team) { return team.size == 1 || team.size == GROUP_SIZE; }
INLINE bool votes_by_warp(Team team) { return SHUFFLE == SHUFFLE_PTX && is_within_subgroup(team); }

// A `team_reduce` must come between this and `any_team`, which relies on its barriers.
INLINE void begin_vote(Team team) {
    if (!is_independent(team) && !votes_by_warp(team) && local_id() == 0) *VOTE_FLAG(team) = 0;
}

// Whether `condition` holds for any team that must branch together with the caller's. It must be uniform within a team.
INLINE bool any_team(Team team, bool condition) {
    // PoCL 3.1 miscompiles some barriers inside a branch, so the branch is always taken. This slows only a CPU that is
    // made to run a GPU's tiling.
    if (!UNROLLS) return true;
    if (is_independent(team)) return condition;
#if SHUFFLE == SHUFFLE_PTX
    if (votes_by_warp(team)) return any_lane(condition);
#endif
    if (is_within_subgroup(team)) group_barrier();
    if (condition) raise_local_flag(VOTE_FLAG(team));
    group_barrier();
    return *VOTE_FLAG(team) != 0;
}

// This must come between `any_team` and another `begin_vote`, after a `team_reduce` as that does.
INLINE void end_vote(Team team) {
    if (UNROLLS && !is_independent(team) && !votes_by_warp(team) && is_within_subgroup(team)) group_barrier();
}
