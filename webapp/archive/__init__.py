"""The archive of finished tasks: accepted runs, imported task folders and the tasks that ship with Opwright."""
