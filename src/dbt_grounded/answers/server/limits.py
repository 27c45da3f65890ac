"""What the server accepts, and how much it holds before it sheds work."""

MIB = 1024 * 1024

REQUEST_BYTES = 64 * MIB
HEADER_BYTES = 64 * 1024
WAITING_API_CALLS = 128
WAITING_API_BYTES = 512 * MIB
CHECK_SECONDS = 600
UPSTREAM_CONNECT_SECONDS = 30
UPSTREAM_SILENCE_SECONDS = 3600

CHECKED_BYTES = 16 * MIB
"""A larger request or reply passes through, and is counted as unchecked."""
UNWRITTEN_BYTES = 128 * MIB
PENDING_BYTES = 1024 * MIB
PENDING_SECONDS = 24 * 3600
FREE_DISK_BYTES = 64 * MIB
"""Kept free for the trail. If pending checks filled the disk, none could be recorded and then removed."""
