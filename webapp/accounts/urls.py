"""The pages for one's own account, and the admins' page of people."""

from django.urls import path

from webapp.accounts.pages import passwords, people, tokens

app_name = "accounts"
urlpatterns = [
    path("account/password/", passwords.ChangePassword.as_view(), name="password"),
    path("account/tokens/", tokens.page, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", tokens.revoke, name="revoke"),
    path("people/", people.page, name="people"),
    path("people/<int:user_id>/", people.change, name="person"),
]
