#include "daemon/turns.h"

#include <stddef.h>
#include <utlist.h>

void td_turns_join(td_turns *turns, td_turn *turn, const td_caller *caller)
{
    *turn = (td_turn){caller};
    td_turn *own;
    DL_SEARCH_SCALAR(turns->first, own, caller, caller);
    if (!own)
        DL_APPEND(turns->first, turn);
    CDL_APPEND2(own, turn, ahead, behind);
}

void td_turns_leave(td_turns *turns, td_turn *turn)
{
    if (turn->prev) {
        DL_DELETE(turns->first, turn);
        if (turn->behind != turn)
            DL_APPEND(turns->first, turn->behind);
    }
    turn->ahead->behind = turn->behind;
    turn->behind->ahead = turn->ahead;
    *turn = (td_turn){0};
}
