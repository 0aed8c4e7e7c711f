tensorctl(1)

# NAME

tensorctl - run ops and models on a tensord daemon

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

@DESCRIPTION@

# OPTIONS

Every command takes these. Defaults are in brackets.

@OPTIONS@

# COMMANDS

@COMMANDS@

# EXIT STATUS

@EXIT_STATUS@

# SEE ALSO

*tensord*(8)
