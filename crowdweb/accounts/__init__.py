"""Users, signing in and API tokens; projects and their members' roles."""
