tensord(8)

# NAME

tensord - small inference daemon with a gRPC interface

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

tensord pools and reduces tensors, and runs models, for other programs. They call
it over gRPC, with *tensorctl*(1), libtensord or any client of the Open Inference
Protocol.

Under systemd, *tensord.socket* starts the daemon at the first call, and members
of the group *tensord* may call it. *systemctl --user enable --now
tensord.socket* gives a user a daemon of their own.

# OPTIONS

@OPTIONS@

# SETTINGS

Each is a flag, and also a line of the config file, as _name_ = _value_. There,
a flag without a value is *yes* or *no*. Defaults are in brackets.

@SETTINGS@

# SIGNALS

*SIGHUP*
	Reads the config file again, and keeps the old settings if it is bad.

*SIGTERM*, *SIGINT*
	Takes no new calls, lets the others finish, and exits.

# EXIT STATUS

0 stopped on request, 1 could not serve, 2 wrong usage or bad settings.

# FILES

@CONFIG@
	The settings of the system's daemon. A user's are in
	~/.config/tensord/tensord.conf.

@MODELS@
	The models that the system's daemon serves.

@PLUGINS@
	The backend plugins.

/run/tensord/tensord.sock, $XDG\_RUNTIME\_DIR/tensord.sock
	The default socket. Shared memory travels on a second one, whose name adds .fd.

# SEE ALSO

*tensorctl*(1), *tensord-check*(1), *systemd.exec*(5)
