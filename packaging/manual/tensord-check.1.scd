tensord-check(1)

# NAME

tensord-check - test and time a backend plugin of tensord

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

@DESCRIPTION@

# OPTIONS

@OPTIONS@

# EXIT STATUS

@EXIT_STATUS@

# FILES

@PLUGINS@
	The installed plugins.

# SEE ALSO

*tensord*(8)
