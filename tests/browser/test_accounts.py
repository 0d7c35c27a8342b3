from django.urls import reverse
from playwright.sync_api import expect

from tests.browser.checks import check_page
from tests.conftest import PASSWORD

NEW_PASSWORD = "purple otter 9"


def test_an_admin_invites_somebody_new_and_later_deletes_the_project(visit, project, admin, viewer):
    page = visit(admin, reverse("members", args=[project.pk]))
    page.get_by_label("Who it is for").fill("the new expert")
    page.keyboard.press("Enter")
    link = page.locator("#secret").inner_text()
    check_page(page, "members")

    guest = visit(None, link)
    check_page(guest, "join")
    for text, key in (("newcomer", "Tab"), (NEW_PASSWORD, "Tab"), (NEW_PASSWORD, "Enter")):
        guest.keyboard.type(text)
        guest.keyboard.press(key)
    guest.get_by_role("link", name="Settings").click()
    expect(guest.get_by_role("row", name="newcomer")).to_contain_text("expert")
    guest.goto(link)
    expect(guest.get_by_role("heading", name="This link no longer works")).to_be_visible()
    check_page(guest, "dead-link")

    page.get_by_role("link", name="Settings").click()
    check_page(page, "project-settings")
    page.get_by_label("To confirm").fill("Animals")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Animals is deleted")


def test_a_superuser_resets_a_password_and_its_owner_makes_a_token(visit, superuser, viewer):
    page = visit(None, reverse("users"))
    check_page(page, "sign-in")
    page.get_by_label("Username").fill("superuser")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Reset password").click()
    link = page.locator("#secret").inner_text()
    check_page(page, "users")

    owner = visit(None, link)
    check_page(owner, "reset")
    owner.get_by_label("New password").fill(NEW_PASSWORD)
    owner.get_by_label("The same again").fill(NEW_PASSWORD)
    owner.keyboard.press("Enter")
    expect(owner.get_by_role("status")).to_have_text("Your password is set.")
    owner.goto(reverse("account"))
    owner.get_by_label("What it is for").fill("training script")
    owner.keyboard.press("Enter")
    expect(owner.locator("#secret")).to_contain_text("cw_")
    check_page(owner, "account")
    owner.on("dialog", lambda dialog: dialog.accept())
    owner.get_by_role("button", name="Revoke training script").click()
    expect(owner.get_by_role("status")).to_contain_text("no longer works")
    assert not viewer.tokens.exists()
