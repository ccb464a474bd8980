"""Every option, declared once: flags, Python keywords and the reference page come from here."""
