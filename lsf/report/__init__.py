"""What people read: tables, figures and self-contained HTML pages."""
